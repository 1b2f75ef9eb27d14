mig_posterior:
  bins: null  # per continuous factor
  estimator: null  # adjusted or binned
