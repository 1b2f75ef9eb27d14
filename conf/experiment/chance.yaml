# @package _global_
# The MCC of pure noise against the number of rows, beside the values of Joshi et al.
defaults:
  - override /encoder: noisy
  - override /metric: [mcc]
  - override /world: independent

protocol: classic  # theirs is matched and scored on the same rows; the default gives noise about 0

encoder:
  strength: 1.0
world:
  factors: 5

hydra:
  sweeper:
    params:
      samples: 10,20,40,100,200,400,1000,2000
      seed: range(0,50)

report:
  scores: [mcc_pearson]
  compare: []
  source: Joshi et al., "Who Guards the Guardians?" (arXiv 2602.24278), mean of 5 seeds
  notes:
    - Joshi et al. score a fifth of their n rows, so 10 samples here are their n = 50.
  published:
    - {where: {samples: 10}, scores: {mcc_pearson: 0.431}}
    - {where: {samples: 20}, scores: {mcc_pearson: 0.326}}
    - {where: {samples: 40}, scores: {mcc_pearson: 0.235}}
    - {where: {samples: 100}, scores: {mcc_pearson: 0.138}}
    - {where: {samples: 200}, scores: {mcc_pearson: 0.110}}
    - {where: {samples: 400}, scores: {mcc_pearson: 0.080}}
    - {where: {samples: 1000}, scores: {mcc_pearson: 0.044}}
    - {where: {samples: 2000}, scores: {mcc_pearson: 0.034}}
