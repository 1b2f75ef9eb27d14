_target_: pipeline.strategy.encoders.planted.SloppyGenerator
