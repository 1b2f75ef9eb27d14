_target_: pipeline.strategy.encoders.em.EmPerFamily
latents: 4
restarts: 5  # runs of EM; the likeliest is kept
