_target_: pipeline.strategy.encoders.planted.Overcompressed
