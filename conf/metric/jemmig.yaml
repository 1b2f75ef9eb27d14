jemmig:
  bins: null  # per latent and per continuous factor
  estimator: null  # adjusted or binned
