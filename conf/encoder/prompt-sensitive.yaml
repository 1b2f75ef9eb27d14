_target_: pipeline.encoders.planted.PromptSensitive
