diagnosis:
  min_alignment: null  # adjusted alignment that a level needs
  min_coverage: null  # coverage that a level needs
  min_separation: null  # separation that the task level and oversplit need
  min_stability: null  # prompt_sensitive: stability_template is below it, alignment per template is not
  min_purity: null  # below it, a latent holds several strategies
  min_concentration: null  # below it, a strategy is spread over several latents
  max_entropy: null  # posterior entropy that still counts as sharp
  agnostic_separation: null  # task_agnostic: the most separation
  agnostic_latents: null  # task_agnostic: the fewest latents used
  uninformative_alignment: null  # uninformative: align_family_adj is below it
