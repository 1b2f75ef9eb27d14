_target_: pipeline.encoders.planted.Overcompressed
