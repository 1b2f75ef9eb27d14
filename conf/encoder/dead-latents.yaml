_target_: pipeline.encoders.distortions.DeadLatents
strength: 1.0  # added latents per factor
noise: 0.0
