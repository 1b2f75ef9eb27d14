uc:
  set_size: null  # latents given to each factor; the paper's rho
  bins: null  # per continuous factor
  clip_strays: null  # whether a few far values are moved to the edge of their column
