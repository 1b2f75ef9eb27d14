"""The flags that explain and run nothing: our --help, and Hydra's --cfg, --info and completion."""

import textwrap
from collections.abc import Mapping

from omegaconf import OmegaConf, open_dict

from pipeline.sweep.command import Command
from pipeline.sweep.composer import open_composer
from pipeline.sweep.hydra_setup import configured, plain_errors, run_hydra
from pipeline.sweep.overrides import GROUPS, typed_overrides

WIDTH = 110
HYDRA_QUESTIONS = ("cfg", "package", "resolve", "info", "hydra_help", "version", "shell_completion")
INTRODUCTION = """\
Measures whether a representation is disentangled: world x encoder x metrics, logged to MLflow.

  python -m pipeline                                   one cell with the default metrics
  python -m pipeline encoder=rotated 'metric=[mig,dci]' metric.mig.bins=20
  python -m pipeline world=correlated metric=dmig -m   the default sweep
  python -m pipeline -m encoder=rotated,sinh-scrambled 'seed=range(0,10)' dry_run=true
  python -m pipeline experiment=correlation            a pinned grid, with its report

== Flags ==
-m, --multirun         sweep; with nothing swept: the stock encoders, five seeds and the world's own axis
-cd, --config-dir DIR  your own worlds, encoders, metrics and experiments
-c, --cfg job          print the composed config and stop
--hydra-help           Hydra's other flags
"""


def help_text(command: Command, summaries: Mapping[str, str]) -> str:
    """Return the text of --help. Hydra's own would spend a second walking its config groups."""
    with open_composer(command.config_dirs, command.config_name) as composer:
        groups = [f"{group}: {', '.join(composer.loader.get_group_options(group))}" for group in GROUPS]
        config = composer.compose(list(typed_overrides(command).values()))
    with open_dict(config):
        del config["hydra"]
    lines = [
        INTRODUCTION,
        "== Commands (python -m pipeline COMMAND --help) ==",
        *(f"{name:<9}{summary}" for name, summary in summaries.items()),
        "\n== Config groups (group=option) ==",
        *(textwrap.fill(group, WIDTH, subsequent_indent="  ", break_on_hyphens=False) for group in groups),
        "\n== Config (key=value) ==",
        OmegaConf.to_yaml(config).rstrip(),
    ]
    return "\n".join(lines)


def ask_hydra(command: Command, flags: Mapping[str, str | bool]) -> None:
    """Let Hydra answer these flags of its own, given by their long names with underscores."""
    words = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in flags.items()
    ]
    with configured(command.config_dirs), plain_errors():
        run_hydra(_no_task, [*words, *typed_overrides(command).values()], command.config_name)


def _no_task(config: object) -> None:
    """Hydra calls no task for these flags."""
