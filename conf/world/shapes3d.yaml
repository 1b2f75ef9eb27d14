# Factors: floor_hue 10, wall_hue 10, object_hue 10, scale 8, shape 4, orientation 15.
_target_: pipeline.worlds.benchmarks.Shapes3d
path: null  # 3dshapes.h5; null downloads it

sigma: null  # correlates the pair; smaller is stronger, and null leaves all factors independent
pair: null  # the two factors to correlate, by name or counted from 0; the first two by default
score_independent: false  # true fits the encoder to the correlated factors and scores it on independent ones
changed_factors: 1  # how many factors differ in a pair of views, or random
hold_out: null  # test rows that training never sees, such as {shape: [2, 3], object_hue: {from: 5}}, or a list of such
