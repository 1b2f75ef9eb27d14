_target_: pipeline.encoders.planted.TaskAgnostic
