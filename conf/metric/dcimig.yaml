dcimig:
  bins: null  # per latent and per continuous factor
  estimator: null  # adjusted, binned or knn
