# Factors: shape 3, scale 6, orientation 40, x 32, y 32.
_target_: pipeline.worlds.benchmarks.Dsprites
path: null  # the npz or hdf5 file; null downloads it

sigma: null  # correlates the pair; smaller is stronger, and null leaves all factors independent
pair: null  # the two factors to correlate, by name or counted from 0; x and y by default
score_independent: false  # true fits the encoder to the correlated factors and scores it on independent ones
changed_factors: 1  # how many factors differ in a pair of views, or random
hold_out: null  # test rows that training never sees, such as {shape: [0, 1], x: {from: 16}}, or a list of such
