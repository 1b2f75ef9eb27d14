"""What varies between a command's cells, which decides their runs' names and colours and the view."""

from collections import Counter, defaultdict
from functools import cached_property
from typing import Any

from pipeline.core import Score
from pipeline.core.wording import short_paths
from pipeline.report.palette import COLOURS
from pipeline.results.cells import Cell
from pipeline.results.files import as_text
from pipeline.results.manifest import Manifest

PLAIN_KEYS = ("world", "encoder", "metric", "protocol")  # their values need no `key=` before them
LONGEST_RUN_NAME = 200


def cell_parameters(cell: Cell) -> dict[str, Any]:
    """Return a cell's settings by dotted key, and the axes that are no setting, such as a nested group."""
    return cell.axes | cell.settings()


class Outline:
    """The shape of the sweep that is stored under `name`.

    Attributes:
        swept: each key that tells cells apart, to its values by their text.
    """

    def __init__(self, name: str, manifest: Manifest) -> None:
        self.name = name
        self.manifest = manifest
        self.cells = {cell.id: cell for cell in manifest.cells}
        self._roles = {role: key for cell in manifest.cells for role, key in cell.roles.items()}
        by_key: dict[str, dict[str, Any]] = {key: {} for key in (*manifest.axes, *PLAIN_KEYS, "seed")}
        pairs: dict[str, set[tuple[str, Any]]] = defaultdict(set)  # of a value and its encoder or world
        for parameters in map(cell_parameters, manifest.cells):
            for key, values in by_key.items():
                if parameters.get(key) is not None:
                    values[text := as_text(parameters[key])] = parameters[key]
                    pairs[key].add((text, parameters.get(key.partition(".")[0]) if "." in key else None))
        # An option that differs only because the encoders or worlds do was not swept.
        self.swept = {
            key: values
            for key, values in by_key.items()
            if len(pairs[key]) > len({owner for _, owner in pairs[key]})
            or (len(values) == 1 and key in manifest.axes)
        }
        self.swept.pop(self._roles.get("peers", ""), None)  # a file's peers follow from the file
        if (file := self._roles.get("run", "")) in self.swept:  # its column goes last: the name shows it
            self.swept[file] = self.swept.pop(file)

    @cached_property
    def scores(self) -> dict[str, Score]:
        """The declared scores, in the command's order."""
        return {
            name: score for metric in self.manifest.metrics.values() for name, score in metric.scores.items()
        }

    @cached_property
    def numeric_keys(self) -> list[str]:
        """The swept keys that a score can be drawn along: the training step first, and no seed."""
        keys = [
            key
            for key, values in self.swept.items()
            if key not in ("seed", self._roles.get("replicate"))
            and len(values) > 1
            and all(type(value) in (int, float) for value in values.values())
        ]
        return sorted(keys, key=lambda key: (key != self._roles.get("step"), -len(self.swept[key])))

    @cached_property
    def compared_key(self) -> str | None:
        """The swept key whose values compete, such as the encoder or a study's method."""
        excluded = ("seed", "metric", self._roles.get("replicate"), *self.numeric_keys[:1])
        keys = [key for key, values in self.swept.items() if key not in excluded and len(values) > 1]
        keys.sort(key=lambda key: (key == self._roles.get("run"), key in self.numeric_keys, key != "encoder"))
        return next(iter(keys), None)

    def colour(self, cell: Cell) -> str:
        """Return one colour for each value of the compared key, since MLflow's charts colour by run."""
        place = self._colour_places.get(as_text(cell_parameters(cell).get(self._colour_key)), 0)
        return COLOURS[place % len(COLOURS)]

    def run_name(self, cell: Cell) -> str:
        """Return a name that starts with what sets the cell apart, since MLflow's table cuts names short."""
        parameters, file_key = cell_parameters(cell), cell.roles.get("run", "")
        earlier_axes = [] if cell.id in self.cells else [*cell.axes, "seed"]
        keys = [file_key, *self.swept, *earlier_axes] + ([] if file_key else ["encoder", "seed", "world"])
        peers_key = cell.roles.get("peers")
        keys = [key for key in dict.fromkeys(keys) if parameters.get(key) is not None and key != peers_key]
        keys.sort(key=lambda key: (key != file_key, key != "encoder"))
        endings = Counter(key.rpartition(".")[2] for key in keys)
        words = []
        for key in keys:
            text, ending = as_text(parameters[key]), key.rpartition(".")[2]
            if key == file_key:
                words.append(self._short_files.get(text, text))
            else:
                label = "" if key in PLAIN_KEYS else f"{ending if endings[ending] == 1 else key}="
                words.append(label + text)
        name = f"{' '.join(words)} ({self.name})"
        return name if len(name) <= LONGEST_RUN_NAME else f"{name[: LONGEST_RUN_NAME - 10]}… {cell.id[-8:]}"

    @property
    def summary_name(self) -> str:
        return f"{self.name[: LONGEST_RUN_NAME - 10]} (summary)"

    @cached_property
    def _colour_key(self) -> str:
        return self.compared_key or next(iter([*self.numeric_keys, *self.swept]), "")

    @cached_property
    def _colour_places(self) -> dict[str, int]:
        return {text: place for place, text in enumerate(self.swept.get(self._colour_key, ()))}

    @cached_property
    def _short_files(self) -> dict[str, str]:
        paths = {as_text(cell.role("run")) for cell in self.manifest.cells} - {""}
        return short_paths(sorted(paths)) if paths else {}
