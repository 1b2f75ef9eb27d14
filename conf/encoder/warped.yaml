_target_: pipeline.encoders.distortions.Warped
strength: 0.5  # from 0 to 1
noise: 0.0
