_target_: pipeline.encoders.stock.SinhScrambled
noise: 0.02
rotation_seed: 7
