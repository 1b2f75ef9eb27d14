_target_: pipeline.strategy.encoders.neural.Neural
latents: 4
beta: 0.1  # the weight of the KL term; 1 is plain likelihood
width: 24
steps: 200
checkpoint: null  # the step to score; null is the last, and 0 the untrained model
batch_size: 64
learning_rate: 0.01
optimiser: null  # Adam
device: cpu
threads: 1
