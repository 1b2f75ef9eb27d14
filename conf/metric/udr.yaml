udr:
  similarity: null  # lasso or spearman
  models: null  # fits of the encoder to compare; files are compared with all the others
  drop_weak: null  # count Spearman correlations that noise would give as 0
  clip_strays: null  # move stray values to the edge of their latent
