"""The experiments that train, with few steps and seeds."""

from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_workers")]
pytest.importorskip("torch")

SMALL = ("seed=0,1", "samples=600", "workers=1")
TINY_VAE = ("encoder.steps=10", "encoder.training_rows=128")


@pytest.mark.parametrize(
    ("name", "overrides", "cells", "figure"),
    [
        ("seeds", (*TINY_VAE, "encoder.beta=3,30"), 8, "variance"),
        ("correlated-training", (*TINY_VAE, "world.sigma=0.2,2"), 4, "scores"),
        ("pairs", ("encoder.steps=10",), 4, "scores"),
        ("contrastive", ("encoder=contrastive", "encoder.steps=10"), 4, "scores"),
    ],
)
def test_an_experiment_gives_its_table_and_figure(cli, name, overrides, cells, figure):
    outcome = cli(f"experiment={name}", *overrides, *SMALL)
    assert outcome.code == 0, outcome.err
    assert len(list(Path("outputs", name, "cells").iterdir())) == cells
    assert Path("outputs", name, "report", f"{figure}.png").exists()
    assert "at small scale" in Path("outputs", name, "report", "table.md").read_text(encoding="utf-8")


def test_shared_content_is_identified_and_style_is_dropped(cli):
    shorter = ("encoder.steps=800", "encoder.checkpoint=0,800", "seed=0", "samples=1500", "workers=1")
    assert cli("experiment=content-style", *shorter).code == 0
    rows = cli.rows("content-style")
    scores = {(row["score"], row["encoder.checkpoint"]): float(row["value"]) for row in rows}
    assert scores["block_r2", "800"] > 0.85 > scores["block_r2", "0"]
    assert scores["block_leakage", "800"] < 0.05 < scores["block_leakage", "0"]
    assert Path("outputs/content-style/report/curves.png").exists()
