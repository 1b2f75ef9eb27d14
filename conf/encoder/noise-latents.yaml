_target_: pipeline.encoders.distortions.NoiseLatents
strength: 1.0  # added latents per factor
noise: 0.0
