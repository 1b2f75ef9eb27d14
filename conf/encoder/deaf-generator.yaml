_target_: pipeline.encoders.planted.DeafGenerator
