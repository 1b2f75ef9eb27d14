defaults:
  - override /encoder@_global_.encoder: recorded

_target_: pipeline.worlds.file.File
path: ???  # arrays, a table or strategy records; docs/own-data.md lists the formats
factors: null  # a second file that holds the factors

# Null means inferred. Columns are picked by names, patterns such as z*, or positions from 0, ids
# not counted. An array's columns are z0, z1... or f0, f1...
latent_key: null  # an array in the file, or a sheet of a workbook
factor_key: null
observation_key: null
view_key: null  # a second view of each observation, for encoders that learn from pairs
latent_columns: null
factor_columns: null
latent_indices: null  # for a top-k code: the array or columns that say which latents the values belong to; [] if dense
latent_count: null  # how many latents a top-k code has; null is the size of the file's dictionary, if it has one
id_column: null  # names the rows, and is never scored; a list if it takes several
join: null  # false pairs the rows of two files by their order; true joins them even on unnamed row numbers
transpose: null  # latents, factors, both or neither: which are stored as (columns, rows)
decimal: null  # point or comma, for a table in which 1,234 could be either
split_on_spaces: null  # whether spaces separate the columns of text that has no other separator

# Each names a column of either file, a column of AnnData's obs, or an array. None is scored as a factor.
groups: null  # rows with the same value, such as a donor's, are never split; false ignores a compound id
test_rows: null  # true, 1, yes or test in the rows that encoders and predictors must not learn from
nuisance: null  # a list of what the latents should not hold, such as [batch]

factor_names: null  # new names, in order; the next three options use them
categorical: null  # factors or nuisances with few values and no order
discrete: null  # factors with few values, in order
continuous: null

missing_labels: null  # the labels that mean missing; null is NA, nan and the like, and [] is none
drop_missing: false  # leave out rows with a missing or infinite value, or an unmatched id
drop_collapsed: false  # leave out latents with a mean KL of at most 0.01 or, without logvar, a tiny spread

model: null  # files that share this name are training seeds of one model
peers: null  # other models' files of the same rows, to compare with; ids join them
strategies: null  # for records, the strategies that each family offers: {family: [name, ...]}
clusters: null  # for records with embeddings, how many clusters all share, or pooled; null clusters each family
