diagnosis:
  split: null  # test judges the level on unseen problems of the trained sizes, and all on every record
  min_instances: null  # with fewer for each family, on average, the level is undetermined
  min_families: null  # the level global needs so many families that share a strategy name
  min_alignment: null  # adjusted alignment that a level needs
  min_coverage: null  # coverage and steering that a level needs
  min_separation: null  # separation that the task level and oversplit need
  min_stability: null  # prompt_sensitive: stability_template is below it, alignment per template is not
  min_purity: null  # below it, a latent holds several strategies
  min_concentration: null  # below it, a strategy is spread over several latents
  max_entropy: null  # posterior entropy that still counts as sharp
  agnostic_separation: null  # task_agnostic: the most separation
  agnostic_latents: null  # task_agnostic: the fewest latents used
  uninformative_alignment: null  # uninformative: align_family_adj is below it
  min_steering: null  # generator_mismatch at the task level: steering_task is below it
  min_valid: null  # invalid_generation: the share of correct outputs is below it
  collapse_information: null  # posterior_collapse: the most of the strategy that the posterior takes from a trace
