dci:
  predictor: null  # forest, boosting or lasso
  engine: null  # who grows the trees: native (compiled, fast) or sklearn
  trees: null  # trees in the forest
  depth: null  # the forest's depth limit: a number, unlimited, or tuned by cross-validation
  bins: null  # classes that boosting makes of a continuous factor
  recipe: null  # eastwood (held-out rows) or carbonneau (in-sample, tuned lasso, 1 - 12 MSE)
  balanced: null  # whether all classes weigh alike in an accuracy
  class_numbers: null  # whether a factor of up to 20 undeclared whole numbers is taken as classes
  clip_strays: null  # whether a few far values are moved to the edge of their column
