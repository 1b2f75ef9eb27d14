from pathlib import Path


def client(folder=".", uri=None):
    from mlflow import MlflowClient

    return MlflowClient(uri or f"sqlite:///{Path(folder, 'mlflow.db').resolve()}")


def runs(folder=".", uri=None, summaries=False):
    """The active runs of cells, or of summaries."""
    reader = client(folder, uri)
    found = reader.search_runs([experiment.experiment_id for experiment in reader.search_experiments()])
    return [run for run in found if ("summary" in run.data.tags) == summaries]


def artifact_names(run, folder=".", uri=None):
    return {item.path for item in client(folder, uri).list_artifacts(run.info.run_id)}


def assert_one_finished_run_per_cell(count, folder=".", uri=None):
    found = runs(folder, uri)
    assert [run.info.status for run in found] == ["FINISHED"] * count
    assert len({(run.data.tags["name"], run.data.tags["cell"]) for run in found}) == count
    for run in found:
        for score in run.data.metrics:
            assert len(client(folder, uri).get_metric_history(run.info.run_id, score)) == 1
