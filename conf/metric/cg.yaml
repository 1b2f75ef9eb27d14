cg:
  set_size: null  # latents given to each factor; the paper's rho
  bins: null  # per continuous factor
