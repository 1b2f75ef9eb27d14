_target_: pipeline.encoders.planted.Unstable
