concept_f1:
  least_gain: null  # the rise in F1 that a latent must exceed to count towards splitting
  held_out: null  # whether training rows choose the latents, and the rest are scored
  thresholds: null  # whether each latent's sign and threshold are chosen; if not, it fires above 0
