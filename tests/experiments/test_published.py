"""The experiments that measure the metrics themselves, against what was published."""

import csv
from pathlib import Path

import pytest

from pipeline.core import Need
from pipeline.metrics import catalogue

pytestmark = pytest.mark.slow


def table(name):
    with Path("outputs", name, "report", "table.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_carbonneaus_table_is_reproduced_apart_from_their_lasso_defect(cli):
    assert cli("experiment=carbonneau", "seed=0,1,2,3").code == 0
    rows = table("carbonneau")
    assert len(rows) == 3 * 17
    apart = [row for row in rows if abs(float(row["mean"]) - float(row["published"])) > 0.06]
    assert [(row["encoder"], row["metric.dci.predictor"], row["score"]) for row in apart] == [
        ("angular", "lasso", "dci_disentanglement")
    ]


def test_the_mcc_of_noise_is_within_the_published_sampling_error(cli):
    assert cli("experiment=chance").code == 0
    rows = table("chance")
    assert len(rows) == 8
    for row in rows:
        # One seed's MCC varies by about 0.2 / sqrt(rows), and theirs is a mean of 5.
        error = 0.23 / (5 * int(row["samples"])) ** 0.5
        assert float(row["mean"]) == pytest.approx(float(row["published"]), abs=3 * error)


def test_blind_spots_covers_every_metric_of_paired_rows(cli):
    assert cli("experiment=blind-spots", "seed=0", "samples=300").code == 0
    paired = {name for name, metric in catalogue().items() if metric.needs == {Need.LATENTS, Need.FACTORS}}
    # These need groups, classes or log-variances, which the distortions do not have.
    paired -= {"blocks", "class_match", "concept_f1", "sparse_probe", "mig_posterior"}
    assert {row["metric"] for row in cli.rows("blind-spots")} == paired
    assert Path("outputs/blind-spots/report/heatmap.png").exists()
