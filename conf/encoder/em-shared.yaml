_target_: pipeline.encoders.em.EmShared
latents: 4
restarts: 5  # runs of EM; the likeliest is kept
