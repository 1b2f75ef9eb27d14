_target_: pipeline.worlds.stored_grid.UsersGrid
path: ???  # an npz, npy or HDF5 file with one observation for every combination of the factors
observation_key: null  # the array of observations, if there are several
factor_key: null  # the array with each row's factors, or else
sizes: null  # the number of values of each factor, if the rows are in order with the first changing slowest
factor_names: null  # f0, f1... by default
categorical: null  # the factors whose values have no order

sigma: null  # correlates the pair; smaller is stronger, and null leaves all factors independent
pair: null  # the two factors to correlate, by name or counted from 0; the first two by default
score_independent: false  # true fits the encoder to the correlated factors and scores it on independent ones
changed_factors: 1  # how many factors differ in a pair of views, or random
hold_out: null  # test rows that training never sees, such as {f0: [0, 1], f1: {from: 4}}, or a list of such
