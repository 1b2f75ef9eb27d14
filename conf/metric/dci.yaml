dci:
  predictor: null  # forest, boosting or lasso
  engine: null  # who grows the trees: native (compiled, fast) or sklearn
  trees: null  # trees in the forest; boosting and the lasso ignore it
  depth: null  # the forest's depth limit; by default there is none; boosting and the lasso ignore it
  bins: null  # classes that boosting makes of a continuous factor
  recipe: null  # eastwood (held-out rows) or carbonneau (in-sample, tuned lasso, 1 - 12 MSE)
