defaults:
  - override /metric@_global_.metric: strategy

_target_: pipeline.strategy.world.StrategyTask
strategy_dependence: 0.5  # 0: the prompt says nothing about the strategy; 1: it decides it
training_instances: 300  # per family, with one trace each
instances: 20  # evaluated per family and split, each under all four templates
traces: 5  # observed per prompt
readout_latents: 4  # clusters made from a continuous encoder's code
families: null  # such as [addition, sorting, my_tasks.Product]; by default the six built-in ones
sizes: null  # the smallest and largest in training, such as {addition: [3, 6]}
largest_magnitude: 1.0  # from 0 to 1; 0 keeps to each family's smallest numbers
