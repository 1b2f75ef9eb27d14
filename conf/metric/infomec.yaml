infomec:
  bins: null  # per continuous factor, and per latent unless the estimator is knn
  estimator: null  # adjusted, binned or knn
  held_out: null  # false scores info_e on its training rows, with no penalty
