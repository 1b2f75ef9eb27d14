dci_es:
  engine: null  # who grows the trees: native (compiled, fast) or sklearn
  trees: null  # trees in the forest
