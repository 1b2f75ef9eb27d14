sparse_probe:
  common_scale: null  # whether the chosen latents are divided by one number, so that units do not matter
  clip_strays: null  # whether a few far values are moved to the edge of their column
