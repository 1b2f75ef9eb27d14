"""The text of --help. Hydra's own would spend a second walking its config groups."""

import textwrap
from collections.abc import Mapping, Sequence

from omegaconf import OmegaConf

from pipeline.app.planning.composer import GROUPS, Composer

WIDTH = 110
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


def usage(composer: Composer, overrides: Sequence[str], commands: Mapping[str, str]) -> str:
    options = composer.hydra.config_loader.get_group_options
    lines = [
        INTRODUCTION,
        "== Commands (python -m pipeline COMMAND --help) ==",
        *(f"{name:<9}{summary}" for name, summary in commands.items()),
        "\n== Config groups (group=option) ==",
        *(
            textwrap.fill(
                f"{group}: {', '.join(options(group))}", WIDTH, subsequent_indent="  ", break_on_hyphens=False
            )
            for group in GROUPS
        ),
        "\n== Config (key=value) ==",
        OmegaConf.to_yaml(composer.compose(overrides).config).rstrip(),
    ]
    return "\n".join(lines)
