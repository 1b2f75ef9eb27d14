# Factors: color 6, shape 6, size 2, camera_height 3, background 3, horizontal 40, vertical 40.
_target_: pipeline.worlds.benchmarks.Mpi3d
path: null  # an npz file; null downloads it
variant: null  # which to download: toy (the default), realistic or real

sigma: null  # correlates the pair; smaller is stronger, and null leaves all factors independent
pair: null  # the two factors to correlate, by name or counted from 0; the first two by default
score_independent: false  # true fits the encoder to the correlated factors and scores it on independent ones
changed_factors: 1  # how many factors differ in a pair of views, or random
hold_out: null  # test rows that training never sees, such as {shape: [0, 1], vertical: {from: 20}}, or a list of such
