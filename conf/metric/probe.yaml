probe:
  engine: null  # who grows the trees: native (compiled, fast) or sklearn
