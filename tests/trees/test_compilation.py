import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pipeline

pytestmark = pytest.mark.slow

SCORE = """
import json, numpy as np, pipeline
from pipeline.estimators.trees.forest import _grow_trees
factors = np.random.default_rng(0).random((300, 2))
scores = pipeline.evaluate(factors, factors, "dci").scores
print(json.dumps({"file": pipeline.__file__, "hits": sum(_grow_trees.stats.cache_hits.values()), **scores}))
"""


@pytest.fixture
def install(tmp_path):
    shutil.copytree(
        Path(pipeline.__file__).parent, tmp_path / "pipeline", ignore=shutil.ignore_patterns("__pycache__")
    )
    return tmp_path


def score(install, **environment):
    kept = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    done = subprocess.run(
        [sys.executable, "-c", SCORE], cwd=install, env=kept | environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    found = json.loads(done.stdout)
    assert Path(found["file"]).is_relative_to(install)
    assert found["dci_disentanglement"] > 0.95
    return found


def test_the_compiled_kernel_is_reused_until_one_of_its_routines_changes(install):
    assert [score(install)["hits"] for _ in range(2)] == [0, 1]
    with (install / "pipeline" / "estimators" / "trees" / "impurity.py").open("a") as source:
        source.write("# edited\n")
    assert score(install)["hits"] == 0


def test_it_compiles_when_no_cache_can_be_written(install):
    blocked = install / "pipeline" / "estimators" / "trees" / "__pycache__"
    blocked.touch()  # a file in a folder's place stops root too, which permissions do not
    score(install, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert not list(install.rglob("*.nbi"))
