# @package _global_
# Every metric of single latents and continuous factors against each distortion, correlated factors and a small sample.
defaults:
  - override /encoder: disentangled
  - override /metric: [mig, dmig, dmig_published, xmig, dlig, mig_sup, jemmig, dcimig, modularity, med, infomec,
                       sap, explicitness, dci, dci_es, probe, downstream, mcc,
                       beta_vae, factor_vae, z_max, irs, uc]
  - override /world: independent

samples: 2000
encoder:
  noise: 0.0

grids:
  - ["samples=2000,200"]
  - [world=correlated, "world.rho=0.5,0.9"]
  - [encoder=noisy, "encoder.strength=0.25,1"]
  - [encoder=mixed, "encoder.strength=0.25,0.5"]
  - [encoder=warped, encoder.strength=1]
  - ["encoder=duplicated,dropped,dead-latents,noise-latents,angular"]

hydra:
  sweeper:
    params:
      seed: range(0,3)

report:
  rows: [score]
  columns: [encoder, encoder.strength, world, world.rho, samples]
  compare: []
  digits: 2
  figures: [heatmap]
  caption: What each score makes of a perfect code that is spoilt in one way.
  notes:
    - The disentangled encoder is the perfect code, and the noisy one at strength 1 is pure noise.
    - One-factor MCC reads only the factors. It is the MCC that copies of a single factor would get.
    - BetaVAE, FactorVAE and Z-max draw fresh rows from the world, so the sample size does not reach them.
