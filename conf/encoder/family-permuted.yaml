_target_: pipeline.encoders.planted.FamilyPermuted
