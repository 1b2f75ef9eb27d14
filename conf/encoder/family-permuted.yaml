_target_: pipeline.strategy.encoders.planted.FamilyPermuted
