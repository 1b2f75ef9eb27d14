_target_: pipeline.worlds.uniform.Correlated
factors: 4
rho: 0.5  # a mixing weight, not a correlation: 0.5 gives Pearson 0.707
