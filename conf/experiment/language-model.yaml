# @package _global_
# Which loss makes a language model use its latent? The effect at small scale: two layers that add four digits.
defaults:
  - override /metric: strategy
  - override /world: strategy-task
  - override /encoder: language-model

samples: 100  # the strategy metrics do not read these rows
seed: 0

world:
  families: [list_sum]
  sizes: {list_sum: [4, 4]}
  largest_magnitude: 0.0
  strategy_dependence: 0.0
  training_instances: 20000  # with 5,000 the model learns by heart which strategy each problem had
  instances: 50

grids:
  - ["encoder.objective=elbo,beta,directed"]
  - [encoder.objective=directed, encoder.alpha=1]  # the same loss without its token weights

report:
  rows: [encoder.objective, encoder.alpha]
  columns: [score]
  scores: [analogical_consistency, analogical_consistency_chance, fidelity, align_family_adj, c_family, sampling, level, failure, deciding_score]
  digits: 2
