sap:
  scorer: null  # r2, svc, svc_latte or tree
  continuous: null  # with a classifier, a continuous factor is cut into bins, or keeps r2
  bins: null  # per continuous factor, for a classifier
