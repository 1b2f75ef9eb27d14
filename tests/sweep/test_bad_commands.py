from pathlib import Path

import numpy as np
import pytest

from tests.sweep.plugins import write_plugins

CASES = {
    "world=corelated": "Did you mean 'correlated'?",
    "metric=[mig,dcii]": "Did you mean 'dci'?",
    "protocol=clasic": "Did you mean 'classic'?",
    "protocol=robust": "Its successor is the default",
    "protocol=small_sample": "Its successor is the default",
    "encoder.noise=null": "encoder.noise cannot be null",
    "cache --clear": "Unknown argument '--clear'",
    "metric=MIG": "Did you mean 'mig'?",
    "metric=dci_disentanglement": "Did you mean 'dci'?",
    "metric=[mig,1]": "must be a list of names",
    "bins=20": "Did you mean 'metric.",
    "world.rho=0.5": "Add world=correlated",
    "nan.npz": "score nan.npz",
    "--dry-run": "dry_run=true",
    "lst": "Did you mean 'list'?",
    "seed=1 list": "The command comes first",
    "world=correlated world.rho=2": "world.rho cannot be 2",
    "-m world=correlated world.rho=0,0.5,2": "world.rho cannot be 2",
    "world=correlated world.rho=nan": "world.rho cannot be nan",
    "world=correlated +world.rh=1": "Did you mean 'world.rho'?",
    "world=correlated world.rh=1": "Did you mean 'world.rho'?",
    "world=[independent,correlated]": "exactly one world",
    "samples=0": "samples cannot be 0",
    "seed=abc": "seed cannot be 'abc'",
    "seed=-1": "seed cannot be -1",
    "seed=1.5": "seed cannot be 1.5",
    "sed=1": "Did you mean 'seed'?",
    "workers=0": "workers cannot be 0",
    "metric.mig.bins=1": "metric.mig.bins cannot be 1",
    "metric.sap.scorer=r2": "'sap' is not among the metrics",
    "metric=[]": "metric list is empty",
    "-m seed=range(0,0)": "empty sweep",
    "-m metric=glob(zz*)": "empty sweep",
    "-m seed=range(0,9,0)": "never ends",
    "-m seed=range(0,100000000000)": "the limit is 100,000",
    "-m seed=range(0,999) samples=range(10,999)": "the limit is 100,000",
    "-m name=a,b": "name cannot be swept",
    "-m experiment=encoders,correlation": "experiment cannot be swept",
    "seed=1,2": "add -m",
    "seed=[1": "Cannot read 'seed=[1'",
    "name=../elsewhere": "one folder name",
    "encoder=recorded": "which world=independent does not have",
    "world=file": "world.path must be set",
    "world=file world.pth=a.npz": "Did you mean 'world.path'?",
    "world=file world.path=absent.npz": "absent.npz",
    "world=file world.path=nan.npz": "row 3",
    "world=file world.path=unequal.npz": "rows",
    "+encoder._partial_=true": "Unknown option 'encoder._partial_'",
    "hydra/sweeper=basic": "Leave it out",
    "-cd absent": "'absent' does not exist",
    "hydra/launcher=dask": "address must be set",
    "verify absent": "Unknown results name",
    "list absent": "Unknown metric",
}


@pytest.mark.parametrize(("line", "cause"), CASES.items(), ids=CASES)
@pytest.mark.slow
def test_one_message_and_nothing_left_behind(cli, line, cause):
    latents = np.random.default_rng(0).random((20, 3))
    np.savez("unequal.npz", latents=latents, factors=latents[:15])
    np.savez("nan.npz", latents=np.where(np.arange(20)[:, None] == 3, np.nan, latents), factors=latents)
    outcome = cli(*line.split(), tracking=True)
    assert outcome.code == 2
    assert cause in outcome.err
    assert outcome.err.count("\n") == 1
    assert sorted(path.name for path in Path().iterdir()) == ["nan.npz", "unequal.npz"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("odd: {_target_: my_parts.absent}", "cannot be imported"),
        ("odd: {_target_: os.getcwd}", "is not a metric"),
        ("odd: {_target_: my_parts.spread, power: high}", "metric.odd.power cannot be 'high'"),
        ("odd: {_target_: my_parts.spread}\ntwin: {_target_: my_parts.spread}", "both report 'spread'"),
        ("_target_: my_parts.spread", "one top key"),
        ("odd: {unclosed", "odd.yaml"),
    ],
)
def test_a_wrong_plugin_is_refused(cli, text, cause):
    outcome = cli(*write_plugins(".", **{"metric/odd.yaml": text}), "metric=odd")
    assert outcome.code == 2
    assert cause in outcome.err
