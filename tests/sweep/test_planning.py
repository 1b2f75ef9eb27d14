from pathlib import Path

import numpy as np
import pytest
from omegaconf import OmegaConf

from pipeline.core.options import parameters
from pipeline.metrics import DEFAULT_METRICS, catalogue
from pipeline.report.report_options import ReportOptions
from pipeline.sweep.building import locate, options_of
from pipeline.sweep.command import Command
from pipeline.sweep.composer import open_composer
from pipeline.sweep.hydra_setup import BUILT_IN
from tests.sweep.planned import make_plan
from tests.sweep.plugins import write_plugins

pytestmark = pytest.mark.usefixtures("cli")


def cells(*overrides, multirun=True, **more):
    return make_plan(Command(overrides, multirun, **more))[1].cells


def values(found, key):
    return list(dict.fromkeys(cell.settings().get(key) for cell in found))


def test_the_bare_command_is_one_cell_with_the_default_metrics():
    (cell,) = cells(multirun=False)
    assert (cell.world, cell.encoder, *cell.config["metric"]) == (
        "independent",
        "disentangled",
        *DEFAULT_METRICS,
    )
    assert cell.config["metric"]["mig"]["bins"] == 24


def test_the_default_sweep_covers_encoders_seeds_and_the_worlds_axis():
    found = cells("world=correlated", "metric=dmig")
    assert len(found) == 135
    assert values(found, "encoder") == ["disentangled", "rotated", "sinh-scrambled"]
    assert values(found, "seed") == [0, 1, 2, 3, 4]
    assert values(found, "world.rho") == pytest.approx(np.linspace(0, 0.95, 9))


@pytest.mark.parametrize(("fixed", "count"), [("encoder=rotated", 45), ("seed=3", 27), ("world.rho=0.5", 15)])
def test_the_default_sweep_leaves_out_what_the_command_fixes(fixed, count):
    assert len(cells("world=correlated", "metric=mig", fixed)) == count


def test_a_file_of_latents_sweeps_only_seeds():
    np.savez("a.npz", latents=np.eye(9), factors=np.eye(9)[:, :2])
    found = cells("world=file", "world.path=a.npz")
    assert (values(found, "encoder"), len(found)) == (["recorded"], 5)


def test_anything_swept_turns_the_default_sweep_off():
    assert len(cells("metric=mig,dci")) == 2


@pytest.mark.parametrize(
    "line", ["-m seed=0,1 metric=mig", "seed=0,1 -m metric=mig", "seed=0,1 metric=mig -m"]
)
def test_the_flag_may_stand_anywhere(cli, line):
    assert "Dry run: 2 cells" in cli(*line.split(), "dry_run=true").out
    assert not Path("outputs").exists()


def test_float_ranges_are_exact_and_exclude_their_end():
    found = cells("world=correlated", "metric=mig", "world.rho=range(0.4,0.8,0.1)")
    assert values(found, "world.rho") == [0.4, 0.5, 0.6, 0.7]


def test_equal_cells_run_once():
    assert len(cells("world=correlated", "world.rho=0,0.0", "seed=0,0")) == 1


def test_an_option_applies_to_the_cells_that_have_it():
    found = cells("world=correlated,independent", "world.rho=0,0.5", "metric=mig")
    assert [(cell.world, cell.axes) for cell in found] == [
        ("correlated", {"world.rho": 0.0}),
        ("correlated", {"world.rho": 0.5}),
        ("independent", {}),
    ]


def test_globs_and_appends_choose_metrics():
    assert values(cells("metric=glob([dm*,al*],exclude=align*)"), "metric") == ["dmig", "dmig_published"]
    assert values(cells("+metric=[sap,mcc]", multirun=False), "metric") == [
        ",".join([*DEFAULT_METRICS, "sap", "mcc"])
    ]


def test_an_appended_metric_joins_a_chosen_one():
    assert values(cells("metric=mig,dci", "+metric=sap"), "metric") == ["mig,sap", "dci,sap"]


def test_an_option_beats_the_protocol_which_beats_the_default():
    found = cells("metric=[mig,dmig]", "protocol=default,carbonneau", "metric.dmig.bins=7")
    assert (values(found, "metric.mig.bins"), values(found, "metric.dmig.bins")) == ([24, 10], [7])


def test_interpolations_follow_each_cell(monkeypatch):
    monkeypatch.setenv("PROTOCOL", "classic")
    found = cells(
        "encoder=rotated", "encoder.rotation_seed=${seed}", "seed=4,5", "protocol=${oc.env:PROTOCOL}"
    )
    assert (values(found, "encoder.rotation_seed"), values(found, "protocol")) == ([4, 5], ["classic"])


EXPERIMENT = """# @package _global_
defaults: [{override /metric: mig}]
samples: 300
hydra: {sweeper: {params: {seed: "1,2"}}}
grids: [["encoder=rotated", "encoder.rotation_seed=1,2,3"], ["world=correlated"]]
"""


@pytest.mark.slow
def test_an_experiment_is_a_union_of_grids_that_the_command_can_narrow():
    write_plugins(".", **{"experiment/own.yaml": EXPERIMENT})
    options = {"multirun": False, "config_dirs": ["mine"]}
    assert len(cells("experiment=own", **options)) == 8
    assert len(cells("experiment=own", "seed=7", **options)) == 4
    assert len(cells("experiment=own", "encoder=disentangled", **options)) == 4


@pytest.mark.parametrize("name", sorted(path.stem for path in (BUILT_IN / "experiment").glob("*.yaml")))
@pytest.mark.slow
def test_every_experiment_plans_without_the_flag(name):
    plan, manifest = make_plan(Command([f"experiment={name}"]))
    assert (plan.folders[0].name, plan.report) == (name, True)
    assert len(manifest.cells) > 1


def test_the_users_folder_shadows_an_option_but_not_the_root_config():
    shadow = "_target_: pipeline.worlds.uniform.Correlated\nrho: 0.9\n"
    write_plugins(".", **{"world/correlated.yaml": shadow, "config.yaml": "learning_rate: 1\n"})
    found = cells("world=correlated", "metric=mig", config_dirs=["mine"])
    assert (values(found, "world.rho"), len(found)) == ([0.9], 15)


@pytest.mark.slow
def test_derived_names_tell_commands_apart_but_ignore_how_they_run():
    def name(*overrides):
        return make_plan(Command(overrides))[0].folders[0].name

    assert name("metric=mig", "seed=1") == name("seed=1", "workers=1", "metric=mig", "force=true")
    assert (
        len({name(), name("seed=1"), name("seed=2"), name("metric=[mig,dci]"), name("metric=[dci,mig]")}) == 5
    )
    assert name("name=007") == "007"


@pytest.mark.parametrize("group", ["world", "encoder"])
def test_a_world_or_encoder_file_lists_the_options_of_its_class(group):
    with open_composer() as composer:
        for name in composer.options(group):
            section = composer.keys_set_by(group, name)
            assert set(options_of(section)) == set(parameters(locate(section["_target_"]))), name


@pytest.mark.parametrize("name", catalogue())
def test_a_metric_file_leaves_every_option_to_the_protocol(name):
    section = OmegaConf.to_container(OmegaConf.load(BUILT_IN / "metric" / f"{name}.yaml"))
    assert section == {name: dict.fromkeys(parameters(catalogue()[name].compute))}


def test_the_root_config_has_the_reports_defaults():
    assert OmegaConf.load(BUILT_IN / "config.yaml").report == vars(ReportOptions())
