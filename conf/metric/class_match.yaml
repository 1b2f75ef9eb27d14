class_match:
  bins: null  # per latent
  estimator: null  # adjusted or binned
