sap:
  scorer: null  # r2, svc, svc_latte or tree
  continuous: null  # with a classifier, a continuous factor is cut into bins, or keeps r2
  bins: null  # per continuous factor, for a classifier
  cross_fitted: null  # with r2, choose and fit on four folds, and score the fifth
  class_numbers: null  # whether a factor of up to 20 undeclared whole numbers is taken as classes
  clip_strays: null  # whether a few far values are moved to the edge of their column
