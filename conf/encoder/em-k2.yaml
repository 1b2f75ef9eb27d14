_target_: pipeline.encoders.em.EmK2
latents: 2
restarts: 5  # runs of EM; the likeliest is kept
