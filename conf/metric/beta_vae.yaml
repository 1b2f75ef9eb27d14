beta_vae:
  train_examples: null  # examples that fit the classifier
  test_examples: null  # examples that are scored
  batch_size: null  # pairs of rows per example
  rescale: null  # true moves the accuracy of a guess to 0
  bins: null  # bins of a continuous factor, on stored rows
  held_out: null  # on stored rows, true draws training and test batches from different ones
