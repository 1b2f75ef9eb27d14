agreement:
  models: null  # fits of the encoder to compare; files are compared with all the others
