downstream:
  engine: null  # who grows the trees: native (compiled, fast) or sklearn
  bins: null  # classes made of a continuous factor
  balanced: null  # whether all classes weigh alike in an accuracy
  clip_strays: null  # whether a few far values are moved to the edge of their column
