_target_: pipeline.worlds.uniform.Independent
factors: 4
