_target_: hydra_plugins._disentanglement.CellLauncher
# joblib's own options
n_jobs: null  # as `workers`, which wins; -2 is all cores but one
backend: loky  # or sequential, which runs cells in this process, where a debugger reaches them
verbose: 0
batch_size: auto
pre_dispatch: 2*n_jobs
