defaults:
  - override /encoder: recorded

_target_: pipeline.worlds.file.File
path: ???
model: null  # files that share this name are training seeds of one model
