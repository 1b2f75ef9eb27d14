defaults:
  - vae

_target_: pipeline.encoders.vae.BetaVae
beta: 6  # the weight of the KL
