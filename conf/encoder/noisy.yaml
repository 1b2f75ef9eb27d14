_target_: pipeline.encoders.distortions.Noisy
strength: 0.5  # the weight of the noise, from 0 to 1
noise: 0.0
