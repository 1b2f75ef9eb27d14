explicitness:
  classifier: null  # multinomial or one_vs_rest
  held_out: null  # false fits and scores on all rows
  rescale: null  # true moves chance from 0.5 to 0
  bins: null  # per continuous factor
  clip_strays: null  # whether a few far values are moved to the edge of their column
