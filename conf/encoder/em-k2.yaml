_target_: pipeline.strategy.encoders.em.EmShared
latents: 2
restarts: 5  # runs of EM; the likeliest is kept
