_target_: pipeline.encoders.planted.Ideal
