beta_vae:
  train_examples: null  # examples that fit the classifier
  test_examples: null  # examples that are scored
  batch_size: null  # pairs of rows per example
  rescale: null  # true moves the accuracy of a guess to 0
  bins: null  # bins of a continuous factor, on stored rows
  held_out: null  # on stored rows, whether training and test batches are drawn from different ones
  common_scale: null  # whether the examples are divided by one number, so that units do not matter
  clip_strays: null  # whether a few far values are moved to the edge of their column
