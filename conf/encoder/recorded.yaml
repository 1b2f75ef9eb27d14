_target_: pipeline.encoders.recorded.Recorded
