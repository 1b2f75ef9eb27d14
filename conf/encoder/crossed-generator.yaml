_target_: pipeline.strategy.encoders.planted.CrossedGenerator
