_target_: pipeline.encoders.vae.Vae
latents: 6

# Null takes what suits the observations.
observations: null  # images, whose pixels share a scale, or features, which each have their own
image_size: null  # shrinks images to this longer side; from 16 for the default networks, and unshrunk for others
network: dense  # the encoder: dense, conv (64 x 64 images), or your own as {_target_: my_module.Encoder}
decoder: null  # broadcast for images, dense for features, conv with network=conv; or your own
hidden: null  # the layers of a dense network; [128, 64] for images and [64, 64] for features
likelihood: null  # bernoulli for images; gaussian for features, or if noise is set
noise: null  # the Gaussian's standard deviation, 0.1, on observations scaled to [0, 1]
training_rows: null  # a fixed training set; otherwise every batch is fresh, or from all the rows of a file

steps: 4000
checkpoint: null  # the step to score; the last by default, and 0 is the untrained network
batch_size: 32
learning_rate: 0.005
decay_share: 0.3  # the rate falls linearly to 0 over this last share of the steps
optimiser: null  # Adam; or such as {_target_: torch.optim.SGD, momentum: 0.9}
device: cpu  # or cuda, cuda:1, mps
threads: 1  # for one training; another number rounds differently
