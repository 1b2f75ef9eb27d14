# @package _global_
# What pairs of views add over no supervision: Locatello et al. (2020), at small scale.
defaults:
  - override /encoder: beta-vae
  - override /metric: [mig, mcc]
  - override /world: sprites

encoder:  # a small dense decoder, which has no leaning toward the factors and trains quickly
  decoder: dense
  hidden: [64, 64]
  noise: 0.4
  batch_size: 32
  learning_rate: 0.003
  beta: 4

hydra:
  sweeper:
    params:
      encoder: beta-vae,ada-gvae
      seed: range(0,5)

report:
  scores: [mig, mcc_pearson]
  figures: [scores, mi]
  notes:
    - Both encoders have the same networks and β. The two views of a pair differ in one factor, and ada-gvae
      is not told which.
    - Small dense networks on 16 x 16 sprites. This shows the effect of Locatello et al. (2020) at small
      scale, not that paper's numbers.
