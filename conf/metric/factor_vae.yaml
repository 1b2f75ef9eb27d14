factor_vae:
  train_examples: null  # votes that map each latent to a factor
  test_examples: null  # votes that are scored
  batch_size: null  # rows per vote
  scale_samples: null  # simulated rows that give each latent's overall variance
  prune_sd: null  # latents with a smaller standard deviation get no votes
  rescale: null  # true moves the accuracy of a guess to 0
  bins: null  # bins of a continuous factor, on stored rows
  held_out: null  # on stored rows, whether training and test batches are drawn from different ones
  clip_strays: null  # whether a few far values are moved to the edge of their column
