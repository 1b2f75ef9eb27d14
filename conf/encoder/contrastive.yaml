_target_: pipeline.encoders.contrastive.Contrastive
latents: null  # by default as many as an observation has values, up to 32
norm: null  # 1 for L1 distances, 2 for squared L2; by default the one that suits the world's pairs
observations: null  # images, whose pixels share a scale, or features; by default told by their shape
network: dense  # conv (64 x 64 images), or your own as {_target_: my_module.Encoder}
hidden: null  # the layers of a dense network; [64, 64, 64] by default

steps: 3000
checkpoint: null  # the step to score; the last by default, and 0 is the untrained network
batch_size: 128
learning_rate: 0.003
decay_share: 0.3  # the rate falls linearly to 0 over this last share of the steps
optimiser: null  # Adam; or such as {_target_: torch.optim.SGD, momentum: 0.9}
device: cpu  # or cuda, cuda:1, mps
threads: 1  # for one training; another number rounds differently
