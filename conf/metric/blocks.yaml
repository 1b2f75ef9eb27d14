blocks:
  latent_groups: null  # such as {content: [0, 1], style: "z[2-4]"}; by default all latents are one group
  factor_groups: null  # the same for factors; by default each factor is a group
  cross_validated: null  # whether folds of the training rows choose the penalties and the pairs
  balanced: null  # whether all classes weigh alike in an accuracy
  class_numbers: null  # whether a factor of up to 20 undeclared whole numbers is taken as classes
  clip_strays: null  # whether a few far values are moved to the edge of their column
