# ada-gvae in the set-up of disentanglement_lib (Locatello et al. 2020).
defaults:
  - vae-conv

_target_: pipeline.encoders.vae.AdaGvae
beta: 4  # the weight of the KL
