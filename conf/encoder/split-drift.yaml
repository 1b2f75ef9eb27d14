_target_: pipeline.encoders.planted.SplitDrift
