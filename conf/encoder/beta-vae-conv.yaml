# beta-vae in the set-up of disentanglement_lib (Locatello et al. 2019).
defaults:
  - vae-conv

_target_: pipeline.encoders.vae.BetaVae
beta: 4  # the weight of the KL; that study swept 1 to 16
