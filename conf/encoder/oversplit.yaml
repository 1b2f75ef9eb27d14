_target_: pipeline.encoders.planted.Oversplit
