mcc:
  cross_fitted: null  # match and choose signs on four folds, and correlate on the fifth
  held_out: null  # instead, match on the training rows of one split and correlate on the rest
  count_unmatched: null  # whether a factor without a latent counts 0, or is left out
  clip_strays: null  # whether a few far values are moved to the edge of their column
