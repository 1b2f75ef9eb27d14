import json
import re
from pathlib import Path

QUICK = ["metric=mig", "samples=300", "figures=false", "hydra.launcher.backend=sequential"]


def client(folder=".", uri=None):
    from mlflow import MlflowClient
    from sqlalchemy import URL

    path = Path(folder, "mlflow.db").resolve().as_posix()
    return MlflowClient(uri or URL.create("sqlite", database=path).render_as_string())


def runs(folder=".", uri=None, summaries=False):
    """The active runs of cells, or of summaries, without those from before the folder moved."""
    reader = client(folder, uri)
    experiments = [
        each.experiment_id for each in reader.search_experiments() if "before move" not in each.name
    ]
    found = reader.search_runs(experiments)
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


def saved_view(output="", uri=None):
    """The view whose link is in a command's output, or else the only one."""
    key = "".join(re.findall(r"viewStateShareKey=(\w+)", output)[:1])
    tags = (tag for experiment in client(uri=uri).search_experiments() for tag in experiment.tags.items())
    (view,) = (json.loads(value) for name, value in tags if name.startswith(f"mlflow.sharedViewState.{key}"))
    return view


def viewed_runs(view):
    """The runs of cells that the view's filter selects, in its order. The summary comes after them."""
    experiments = [experiment.experiment_id for experiment in client().search_experiments()]
    order = f"{view['orderByKey']} {'ASC' if view['orderByAsc'] else 'DESC'}"
    found = client().search_runs(experiments, view["searchFilter"], order_by=[order])
    assert all("cell" in run.data.tags for run in found[:-1])
    return [run for run in found if "cell" in run.data.tags]
