mig_sup:
  bins: null  # per latent and per continuous factor
  estimator: null  # adjusted, binned or knn
  normalise: null  # divide by the entropy of the factor or of the latent
