unsupervised:
  bins: null  # per latent, for their mutual information
  estimator: null  # adjusted or binned
