_target_: pipeline.encoders.stock.Rotated
noise: 0.02
rotation_seed: 7
