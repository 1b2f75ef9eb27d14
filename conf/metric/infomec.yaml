infomec:
  bins: null  # per continuous factor, and per latent unless the estimator is knn
  estimator: null  # knn, binned or robust
