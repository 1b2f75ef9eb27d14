# @package _global_
# MIG and DMIG of a disentangled code as two factors become correlated.
defaults:
  - override /encoder: disentangled
  - override /metric: [mig, dmig]
  - override /world: correlated

hydra:
  sweeper:
    params:
      world.rho: 0,0.11875,0.2375,0.35625,0.475,0.59375,0.7125,0.83125,0.95
      seed: range(0,5)

report:
  compare: []  # the code is the same in every row, so none is best
  figures: [scores]
