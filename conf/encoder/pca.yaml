_target_: pipeline.encoders.learned.Pca
components: 10  # fewer if the observations have a lower rank
