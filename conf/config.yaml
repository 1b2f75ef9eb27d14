defaults:
  - _self_
  - encoder: disentangled
  - metric: [mig, dmig, dci, probe, factor_vae]
  - world: independent  # after the other two, so that a world can change their defaults
  - experiment: null
  - override hydra/launcher: local
  - override hydra/sweeper: grid

# What a cell computes. Each of these can be swept.
protocol: default
seed: 0
samples: 6000  # a file is scored on all its rows
shuffle: true  # false trains on the first two thirds of the rows as they come
calibrate: false  # adds a chance level, an ideal level and an interval to each score
run: {}  # in a study, the fields that describe a file, such as method, seed and step

# How the command runs. None of these changes a score.
name: null  # the results folder, outputs/NAME; by default the experiment, or made from the command
workers: null  # cores to use; by default all, or one worker for each GPU
shards: null  # jobs to split a sweep into on a cluster
figures: null  # whether cells draw their matrices; by default only a single one with no report
roles:  # the keys that reports pool over and draw curves along
  replicate: null  # by default run.seed, or else seed
  step: null  # by default run.step, or the encoder's checkpoint
objective: null  # for a search: the score, or a list of scores, to optimise
force: false  # compute stored cells again
dry_run: false  # list the cells and stop
tracking:
  enabled: true
  experiment: null  # by default MLFLOW_EXPERIMENT_NAME, or disentanglement

grids: []  # for experiments: lists of overrides, whose cells are united
report:  # null leaves the choice to the report
  rows: null  # config keys, or score
  columns: null
  scores: null  # scores, metrics, or all
  compare: null  # the keys whose values compete for bold
  digits: 3
  allow_missing: false
  figures: null
  scatter: null  # two scores: x, y
  caption: null
  notes: null
  published: null
  source: null  # of the published values
  x: null  # the key along the x axis of a figure, such as run.step
  step: last  # each run's checkpoint in the table: last, all, or a step
  pool: null  # keys that only describe a run, such as its id
  differences: false  # show each difference from the best
  select: null  # a setting, or the step, whose best value stands for each method
  by: null  # the score that chooses it
