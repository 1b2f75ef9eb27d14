# beta-tcvae in the set-up of disentanglement_lib (Locatello et al. 2019).
defaults:
  - vae-conv

_target_: pipeline.encoders.vae.BetaTcvae
beta: 6  # the weight of the total correlation; that study swept 1 to 10
stratified: false
