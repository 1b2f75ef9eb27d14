"""The command line: Hydra in, result files and MLflow runs out."""
