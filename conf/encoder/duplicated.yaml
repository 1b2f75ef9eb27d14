_target_: pipeline.encoders.distortions.Duplicated
strength: 1.0  # further copies per factor
noise: 0.0
