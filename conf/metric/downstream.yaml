downstream:
  engine: null  # who grows the trees: native (compiled, fast) or sklearn
  bins: null  # classes made of a continuous factor
