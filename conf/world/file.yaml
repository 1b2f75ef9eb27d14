defaults:
  - override /encoder@_global_.encoder: recorded

_target_: pipeline.worlds.file.File
path: ???  # npz, npy, csv, tsv, txt, Parquet, HDF5, or strategy records as jsonl
factors: null  # a second file that holds the factors

# Null means inferred. Columns are picked by names, patterns such as z*, or positions from 0.
latent_key: null  # an array of an npz or HDF5 file
factor_key: null
observation_key: null
latent_columns: null
factor_columns: null
id_column: null  # names the rows, and is never scored; a list if it takes several
join: true  # false pairs the rows of two files by their order, whatever their ids
transpose: null  # latents, factors, both or neither: which are stored as (columns, rows)
decimal: null  # point or comma

factor_names: null
categorical: null  # factors with few values and no order
discrete: null  # factors with few values, in order
continuous: null

drop_missing: false  # leave out rows with a missing or infinite value, or an unmatched id
drop_collapsed: false  # leave out latents with a mean KL of at most 0.01 or, without logvar, a tiny spread

model: null  # files that share this name are training seeds of one model
peers: null  # other models' files of the same rows, for udr
strategies: null  # for records, the strategies that each family offers: {family: [name, ...]}
