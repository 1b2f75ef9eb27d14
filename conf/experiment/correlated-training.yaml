# @package _global_
# A pair that correlates in training stays entangled: Träuble et al. (2021), at small scale.
defaults:
  - override /encoder: beta-tcvae
  - override /metric: [mig, mcc]
  - override /world: sprites

world:
  score_independent: true
encoder:  # a small dense decoder, which trains three times as fast as the default and suits these sprites
  decoder: dense
  hidden: [64, 64]
  noise: 0.4
  training_rows: 20000
  batch_size: 64
  learning_rate: 0.003
  beta: 30

hydra:
  sweeper:
    params:
      world.sigma: 0.2,0.4,0.7,2.0
      seed: range(0,5)

report:
  scores: [mig, mcc_pearson]
  compare: []
  figures: [scores, mi]
  notes:
    - A smaller sigma correlates x and y more strongly in training; at 2 they are nearly independent. Every
      model is scored on independent factors.
    - Small dense networks on 16 x 16 sprites. This shows the effect of Träuble et al. (2021) at small scale,
      not that paper's numbers.
