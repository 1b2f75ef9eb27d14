import json
import shutil
from pathlib import Path

import numpy as np
import pytest

RESULTS = Path("outputs/a/results.csv")
MANIFEST = Path("outputs/a/manifest.json")


@pytest.fixture
def stored(cli):
    factors = np.random.default_rng(0).random((300, 2))
    np.savez("in.npz", latents=factors[:, ::-1] ** 2, factors=factors)
    assert (
        cli("world=file", "world.path=in.npz", "metric=[mig,mcc,alignment]", "name=a", "figures=false").code
        == 0
    )
    return cli


def test_the_manifest_says_how_the_results_were_made(stored):
    manifest = json.loads(MANIFEST.read_text())
    assert manifest["format_version"] == 3
    assert "world.path=in.npz" in manifest["command"]
    assert manifest["versions"]["numpy"] == np.__version__
    assert list(manifest["inputs"]) == ["in.npz"]
    assert manifest["cells"][0]["config"]["metric"]["mig"]["bins"] == 24


def test_verify_needs_no_stored_cell_and_changes_nothing(stored):
    shutil.rmtree("outputs/a/cells")
    outcome = stored("verify", "a")
    assert (outcome.code, outcome.out.split(":")[0]) == (0, "Verified")
    assert not Path("outputs/a/cells").exists()


def test_one_changed_score_fails_and_is_named_with_the_changed_versions(stored):
    value = stored.rows("a")[0]["value"]
    RESULTS.write_text(RESULTS.read_text().replace(value, repr(float(value) + 1e-9), 1))
    MANIFEST.write_text(MANIFEST.read_text().replace(f'"numpy": "{np.__version__}"', '"numpy": "1.0"'))
    outcome = stored("verify", "a")
    assert outcome.code == 1
    assert "mig: stored value" in outcome.out
    assert "1 difference" in outcome.out
    assert f"numpy 1.0 -> {np.__version__}" in outcome.out
    assert stored("verify", "a", "--tolerance", "1e-6").code == 0


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda lines: [lines[0], *lines[2:]], "mig: missing"),
        (lambda lines: [*lines, lines[1].replace(",0,", ",9,", 1)], "no cell accounts for"),
        (lambda lines: [*lines, lines[1].replace(",mig,0.", ",mig,1.")], "no cell accounts for"),
    ],
)
@pytest.mark.slow
def test_a_removed_or_added_row_fails(stored, edit, said):
    RESULTS.write_text("\n".join(edit(RESULTS.read_text().splitlines())))
    outcome = stored("verify", "a")
    assert outcome.code == 1
    assert said in outcome.out


def test_a_changed_or_missing_input_is_named(stored):
    factors = np.random.default_rng(1).random((300, 2))
    np.savez("in.npz", latents=factors, factors=factors)
    outcome = stored("verify", "a")
    assert outcome.code == 1
    assert "the file in.npz" in outcome.out
    Path("in.npz").unlink()
    assert stored("verify", "a").code == 2


def test_a_later_format_is_refused_plainly(stored):
    MANIFEST.write_text(MANIFEST.read_text().replace('"format_version": 3', '"format_version": 99'))
    assert "later release" in stored("verify", "a").err
