_target_: pipeline.encoders.distortions.Dropped
strength: 0.5  # the share of factors left out
noise: 0.0
