_target_: pipeline.encoders.distortions.Mixed
strength: 0.25  # the weight of the next factor, from 0 to 1
noise: 0.0
