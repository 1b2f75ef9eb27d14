dci_es:
  engine: null  # who grows the trees: native (compiled, fast) or sklearn
  trees: null  # trees in the forest
  balanced: null  # whether all classes weigh alike in an accuracy
  class_numbers: null  # whether a factor of up to 20 undeclared whole numbers is taken as classes
  clip_strays: null  # whether a few far values are moved to the edge of their column
