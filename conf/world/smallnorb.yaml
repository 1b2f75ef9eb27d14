# Factors: category 5, elevation 9, azimuth 18, lighting 6. The toy within a category is drawn at random.
_target_: pipeline.worlds.benchmarks.SmallNorb
path: null  # the folder of the six files; null downloads it

sigma: null  # correlates the pair; smaller is stronger, and null leaves all factors independent
pair: null  # the two factors to correlate, by name or counted from 0; the first two by default
score_independent: false  # true fits the encoder to the correlated factors and scores it on independent ones
changed_factors: 1  # how many factors differ in a pair of views, or random
hold_out: null  # test rows that training never sees, such as {category: [0, 1], azimuth: {to: 5}}, or a list of such
