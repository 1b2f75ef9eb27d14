defaults:
  - vae

_target_: pipeline.encoders.vae.AdaGvae
beta: 4  # the weight of the KL
batch_size: 16  # pairs of views
