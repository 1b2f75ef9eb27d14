irs:
  quantile: null  # of the deviations within a group; 1 is their maximum
  bins: null  # per continuous factor
  bin_discrete: null  # true bins ordered discrete factors too
