app_name: pipeline
template: |
  Measures whether a representation is disentangled: world x encoder x metrics, logged to MLflow.

    python -m pipeline                                   one cell with the default metrics
    python -m pipeline encoder=rotated 'metric=[mig,dci]' metric.mig.bins=20
    python -m pipeline world=correlated metric=dmig -m   the default sweep
    python -m pipeline -m encoder=rotated,sinh-scrambled 'seed=range(0,10)' dry_run=true
    python -m pipeline experiment=correlation            a pinned grid, with its report

  == Flags ==
  -m, --multirun        sweep; with nothing swept: the stock encoders, five seeds and the world's own axis
  -cd, --config-dir DIR your own worlds, encoders, metrics and experiments
  -c, --cfg job         print the composed config and stop
  --hydra-help          Hydra's other flags

  == Config groups (group=option) ==
  $APP_CONFIG_GROUPS
  == Config (key=value) ==
  $CONFIG
