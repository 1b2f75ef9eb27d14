# @package _global_
# Table 1 of Carbonneau et al.'s review: codes that are modular but not compact, ours beside theirs.
defaults:
  - override /metric: [mig, sap, mig_sup, jemmig, dcimig, modularity, irs, dci, beta_vae, factor_vae, z_max, explicitness]
  - override /world: independent

protocol: carbonneau
samples: 20000

grids:
  - [encoder=angular, world.factors=4]
  - [encoder=duplicated, encoder.strength=1, world.factors=4]
  - [encoder=duplicated, encoder.strength=3, world.factors=2]
  - [encoder=angular, world.factors=4, "metric=[dci]", metric.dci.predictor=lasso]
  - [encoder=duplicated, encoder.strength=1, world.factors=4, "metric=[dci]", metric.dci.predictor=lasso]
  - [encoder=duplicated, encoder.strength=3, world.factors=2, "metric=[dci]", metric.dci.predictor=lasso]

hydra:
  sweeper:
    params:
      seed: range(0,10)

report:
  rows: [score]
  compare: []
  figures: []
  source: Carbonneau, Zaidi, Boilard & Gagnon (arXiv 2012.09276), Table 1, mean of 100 seeds to one decimal
  published:  # a later item replaces an earlier one
    - where: {}
      scores: {mig: 0.0, modularity: 1.0, dci_disentanglement: 1.0, dci_informativeness: 1.0,
               beta_vae: 1.0, factor_vae: 1.0, z_max: 1.0, explicitness: 1.0}
    - where: {encoder: angular}
      scores: {sap: 0.6, mig_sup: 0.7, jemmig: 0.4, dcimig: 0.6, irs: 0.8, dci_completeness: 0.7}
    - where: {encoder: duplicated}
      scores: {sap: 0.0, mig_sup: 1.0, jemmig: 0.5, dcimig: 1.0, irs: 0.9, dci_completeness: 0.7}
    - where: {encoder: duplicated, world.factors: 2}
      scores: {dci_completeness: 0.4}
    - where: {metric.dci.predictor: lasso}
      scores: {dci_completeness: 1.0}
    - where: {metric.dci.predictor: lasso, encoder: angular}
      scores: {dci_disentanglement: 0.8, dci_informativeness: 0.6}
