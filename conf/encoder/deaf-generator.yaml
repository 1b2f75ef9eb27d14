_target_: pipeline.strategy.encoders.planted.DeafGenerator
