# @package _global_
# Does a discrete latent mean the same strategy everywhere? Every model's diagnosis, on five seeds.
defaults:
  - override /metric: [strategy, mig]
  - override /world: strategy-task

hydra:
  sweeper:
    params:
      encoder: ideal,unstable,task-agnostic,family-permuted,overcompressed,prompt-sensitive,split-drift,oversplit,deaf-generator,crossed-generator,drifting-generator,sloppy-generator,wandering-generator,collapsed-posterior,chance,disentangled,rotated,sinh-scrambled,em-shared,em-per-family,em-k2
      seed: range(0,5)

report:
  rows: [encoder]
  columns: [score]
  scores: [level, failure, deciding_score, shortfall, level_shifted, align_task_adj, align_family_adj, align_global_adj, c_loc, c_family, c_global, valid_rate]
  digits: 2
  scatter: [posterior_entropy, align_family_adj]
