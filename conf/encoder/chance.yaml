_target_: pipeline.encoders.planted.Chance
