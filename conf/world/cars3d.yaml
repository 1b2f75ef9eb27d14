# Factors: elevation 4, azimuth 24, car 183.
_target_: pipeline.worlds.benchmarks.Cars3d
path: null  # nips2015-analogy-data.tar.gz or its folder data/cars; null downloads it

sigma: null  # correlates the pair; smaller is stronger, and null leaves all factors independent
pair: null  # the two factors to correlate, by name or counted from 0; the first two by default
score_independent: false  # true fits the encoder to the correlated factors and scores it on independent ones
changed_factors: 1  # how many factors differ in a pair of views, or random
hold_out: null  # test rows that training never sees, such as {elevation: [0, 1], azimuth: {to: 5}}, or a list of such
