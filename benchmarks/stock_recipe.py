"""The usual way to sweep: Hydra's own sweeper, its joblib launcher, and a fluent MLflow run per job."""

from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from pipeline.results.cells import dotted
from pipeline.sweep.hydra_setup import BUILT_IN

SCORES = {f"score_{index}": index / 8 for index in range(8)}


@hydra.main(str(BUILT_IN), "config", version_base="1.3")
def job(config: DictConfig) -> None:
    import mlflow

    mlflow.set_experiment("disentanglement")
    with mlflow.start_run():
        for key, value in dotted(OmegaConf.to_container(config)).items():
            mlflow.log_param(key, value)
        for key, value in SCORES.items():
            mlflow.log_metric(key, value)
        mlflow.log_artifact(str(Path(HydraConfig.get().runtime.output_dir, ".hydra", "config.yaml")))


if __name__ == "__main__":
    job()
