coverage:
  min_families: null  # global scores need so many families that share a strategy name
