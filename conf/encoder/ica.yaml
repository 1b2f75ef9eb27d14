_target_: pipeline.encoders.learned.Ica
components: 10  # fewer if the observations have a lower rank
