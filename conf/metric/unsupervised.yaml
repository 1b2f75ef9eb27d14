unsupervised:
  bins: null  # per latent, for their mutual information
