xmig:
  bins: null  # per latent and per continuous factor
  estimator: null  # adjusted, binned or knn
  assignment: null  # each factor's latent, counted from 0; by default the best matching
