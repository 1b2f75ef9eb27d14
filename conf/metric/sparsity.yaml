sparsity:
  signed: null  # whether a negative value counts as firing
