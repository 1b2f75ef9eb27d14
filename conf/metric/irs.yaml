irs:
  quantile: null  # of the deviations within a group; 1 is their maximum
  bins: null  # per continuous factor
  bin_discrete: null  # true bins ordered discrete factors too
  held_out: null  # whether training rows give the class means and the choice of factor, and the rest are scored
  clip_strays: null  # whether a few far values are moved to the edge of their column
