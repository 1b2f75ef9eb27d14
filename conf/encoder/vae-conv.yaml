# The set-up of disentanglement_lib (Locatello et al. 2019), for 64 x 64 images.
defaults:
  - vae

latents: 10
network: conv
likelihood: bernoulli
steps: 300000
batch_size: 64
learning_rate: 0.0001
decay_share: 0
