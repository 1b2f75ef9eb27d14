# @package _global_
# The spread over seeds against that over methods and β: Locatello et al. (2019), at small scale.
defaults:
  - override /encoder: beta-vae
  - override /metric: [mig, mcc]
  - override /world: sprites

encoder:  # a small dense decoder, which trains three times as fast as the default and suits these sprites
  decoder: dense
  hidden: [64, 64]
  noise: 0.4
  training_rows: 20000
  batch_size: 64
  learning_rate: 0.003

hydra:
  sweeper:
    params:
      encoder: beta-vae,beta-tcvae
      encoder.beta: 3,10,30
      seed: range(0,5)

report:
  scores: [mig, mcc_pearson]
  x: encoder.beta
  figures: [seeds, effect, variance]
  notes:
    - Small dense networks on 16 x 16 sprites. This shows the effect of Locatello et al. (2019) at small
      scale, not that paper's numbers.
