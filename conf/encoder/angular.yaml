_target_: pipeline.encoders.distortions.Angular
strength: 1.0  # the share of factors coded as angles
noise: 0.0
