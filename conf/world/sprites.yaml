_target_: pipeline.worlds.sprites.Sprites
resolution: 16  # pixels a side
sigma: null  # correlates the pair; smaller is stronger, and null leaves all factors independent
pair: [x, y]  # two of shape, scale, orientation, x and y, by name or counted from 0
score_independent: false  # true fits the encoder to the correlated factors and scores it on independent ones
changed_factors: 1  # how many factors differ in a pair of views, or random
hold_out: null  # test rows that training never sees, such as {shape: [0, 1], x: {from: 16}}, or a list of such
