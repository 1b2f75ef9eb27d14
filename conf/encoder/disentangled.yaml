_target_: pipeline.encoders.stock.Disentangled
noise: 0.02
