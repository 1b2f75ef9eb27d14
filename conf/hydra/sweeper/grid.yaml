_target_: hydra_plugins._disentanglement.GridSweeper
params: {}  # key to its values, as on the command line
