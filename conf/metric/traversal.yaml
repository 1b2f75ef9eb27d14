traversal:
  steps: null  # values in each sweep of a latent
