"""The run table: files, each with the fields that describe it. Every way of naming files ends as one.

Whether a field is the seed, the step, a setting or a mere description must be stated or plain. Otherwise
the command stops, and prints the one to run.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pipeline.core.console import say
from pipeline.core.errors import InputError, unknown_name
from pipeline.core.wording import counted
from pipeline.results.files import as_text

FieldValue = str | int | float

USUAL_FIELDS = {"replicate": "seed", "step": "step"}
LOOK_ALIKES = {  # by the last word of a field's name
    "replicate": re.compile(r"(.*_)?(seed|random_state|rep|repeat|replicate|trial)"),
    "step": re.compile(r"(.*_)?(steps?|epochs?|iter|iteration|ckpt|checkpoint)"),
}
ABBREVIATED = re.compile(r"([0-9]+\.?[0-9]*)([kKM])")  # a step such as 50k
NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
LARGEST_EXACT_WHOLE = 2**53
MOST_SPARE_FIELDS = 3  # more columns than this that tell no runs apart are likely to be logged values
MOST_FIELDS_NAMED = 6


class RunFile(NamedTuple):
    path: str
    fields: Mapping[str, FieldValue]  # a field that does not apply to the file is absent


class Question(InputError):
    """Input that can be read in several ways. `answers` maps flags that settle it to what each would mean."""

    def __init__(self, doubt: str, answers: Mapping[str, str]) -> None:
        super().__init__(doubt)
        self.answers = answers


@dataclass(frozen=True)
class RunTable:
    files: Sequence[RunFile]
    roles: Mapping[str, str]  # the fields that are the replicate and the step, if the files have them
    describing: Sequence[str] = ()  # the fields that only describe a run; all others are settings

    def setting(self, file: RunFile, *, at_its_step: bool = False) -> str:
        """Return text that is equal for the files of one setting."""
        pooled = [self.roles.get("replicate"), None if at_its_step else self.roles.get("step")]
        left_out = {*pooled, *self.describing}
        return as_text(sorted(item for item in file.fields.items() if item[0] not in left_out))

    def peers(self) -> list[list[str]]:
        """Return for each file the others of its setting, at its step."""
        settings = [self.setting(file, at_its_step=True) for file in self.files]
        paths: dict[str, list[str]] = {}
        for file, setting in zip(self.files, settings, strict=True):
            paths.setdefault(setting, []).append(file.path)
        pairs = zip(self.files, settings, strict=True)
        return [[path for path in paths[setting] if path != file.path] for file, setting in pairs]


def study_table(
    files: Sequence[RunFile],
    chosen_roles: Mapping[str, str],
    settings: Collection[str] | None,
    describing: Sequence[str],
    *,
    exported: bool,
) -> RunTable:
    """Return the checked table of a study, with numbers as numbers.

    Args:
        chosen_roles, settings, describing: what the user has said of the fields.
        exported: whether a tool may have added fields that are no settings, as it does to a table of runs.
    """
    names = field_names(files)
    check_known(files, *chosen_roles.values(), *(settings or ()), *describing)
    roles = {role: name for role, name in {**USUAL_FIELDS, **chosen_roles}.items() if name in names}
    if len(set(roles.values())) < len(roles):
        raise InputError(f"The field '{roles['step']}' cannot be both the replicate and the step.")
    for role, name in roles.items():
        if name in (*(settings or ()), *describing):
            raise InputError(f"The field '{name}' is the {role}, so it is no setting or description.")
    files = _typed(_with_numbered_steps(files, roles.get("step", "")))
    for file in files:
        if (seed := roles.get("replicate")) and seed not in file.fields:
            raise InputError(f"{file.path} has no {seed}, unlike other files. Give every file one.")

    others = [name for name in names if name not in (*roles.values(), *describing)]
    varying = [name for name in others if _distinct(files, name) > 1]
    _check_distinct(files, [name for name in names if name not in describing])
    if settings is not None:
        describing = [*describing, *(name for name in others if name not in settings)]
        _check_distinct(files, [*settings, *roles.values()])
    else:
        _ask_about_roles(varying, roles)
        # An epoch beside the step describes a checkpoint, as a table's extra columns describe a run.
        if exported or any(_looks_like(known, name) for known in roles for name in varying):
            describing = [*describing, *_plain_descriptions(files, varying, roles)]
    _check_spellings(files, [name for name in varying if name not in describing])
    return RunTable(files, roles, describing)


def field_names(files: Sequence[RunFile]) -> list[str]:
    return list(dict.fromkeys(name for file in files for name in file.fields))


def check_known(files: Sequence[RunFile], *names: str) -> None:
    known = field_names(files)
    for name in names:
        if name not in known:
            raise unknown_name("field", name, known)


def reads_as_number(value: FieldValue) -> bool:
    """Long ids made of digits do not, since floats would round them into one another."""
    if not isinstance(value, str):
        return True
    return bool(NUMBER.fullmatch(value)) and not (value.isdecimal() and float(value) > LARGEST_EXACT_WHOLE)


def typed_value(value: FieldValue) -> int | float:
    number = float(value)
    return int(number) if number.is_integer() and abs(number) <= LARGEST_EXACT_WHOLE else number


def _with_numbered_steps(files: Sequence[RunFile], step: str) -> list[RunFile]:
    """Read a step such as 50k, and leave out the files whose step is a word, such as ckpt-best."""
    numbered, worded = [], []
    for file in files:
        if short := ABBREVIATED.fullmatch(str(file.fields.get(step))):
            number = f"{short[1]}e{6 if short[2] == 'M' else 3}"
            numbered.append(RunFile(file.path, {**file.fields, step: number}))
        elif reads_as_number(file.fields.get(step, 0)):
            numbered.append(file)
        else:
            worded.append(file.path)
    if worded and not numbered:
        raise InputError(f"The field '{step}' must be a number, and in {worded[0]} it is not.")
    if worded:
        say(f"Left out {counted(len(worded), 'file')} whose {step} is not a number, such as {worded[0]}.")
    return numbered


def _typed(files: Sequence[RunFile]) -> list[RunFile]:
    """A field whose values are all numbers becomes numbers, so that 0900 and 900.0 are both 900."""
    text = {name for file in files for name, value in file.fields.items() if not reads_as_number(value)}

    def typed(name: str, value: FieldValue) -> FieldValue:
        if name in text and isinstance(value, str):
            return unicodedata.normalize("NFC", value).strip()
        return as_text(typed_value(value)) if name in text else typed_value(value)

    return [RunFile(path, {name: typed(name, fields[name]) for name in fields}) for path, fields in files]


def _distinct(files: Sequence[RunFile], *names: str) -> int:
    return len({tuple(map(file.fields.get, names)) for file in files})


def _check_distinct(files: Sequence[RunFile], names: Sequence[str]) -> None:
    """Refuse two files that these fields do not tell apart, since a table could show only one of them."""
    seen: dict[object, RunFile] = {}
    for file in files:
        if (first := seen.setdefault(tuple(map(file.fields.get, names)), file)) is not file:
            fields = ", ".join(
                f"{name}={as_text(file.fields[name])}" for name in names if name in file.fields
            )
            raise InputError(
                f"{first.path} and {file.path} have the same fields ({fields or 'none'}). "
                "Add a field that tells them apart, or leave one out."
            )


def _check_spellings(files: Sequence[RunFile], settings: Sequence[str]) -> None:
    for name in settings:
        first: dict[str, str] = {}
        for value in (value for file in files if isinstance(value := file.fields.get(name), str)):
            if (other := first.setdefault(value.casefold(), value)) != value:
                raise InputError(
                    f"The field '{name}' holds both '{other}' and '{value}'. Spell them alike if they are "
                    "one setting, or else make them differ by more than letter case."
                )


def _looks_like(role: str, name: str) -> bool:
    return bool(LOOK_ALIKES[role].fullmatch(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))


def _ask_about_roles(varying: Sequence[str], roles: Mapping[str, str]) -> None:
    """Left as settings, the checkpoints of one run would compete as models, and seeds would not be pooled."""
    open_roles = [role for role in LOOK_ALIKES if role not in roles]
    if likely := {role: name for role in open_roles for name in reversed(varying) if _looks_like(role, name)}:
        doubt = " and ".join(f"'{name}' looks like the {role}" for role, name in likely.items())
        as_roles = " ".join(f"--{role}-field {name}" for role, name in likely.items())
        raise Question(f"{doubt}.", {as_roles: "If so", _settings_flag(varying): "If these are all settings"})


def _plain_descriptions(
    files: Sequence[RunFile], varying: Sequence[str], roles: Mapping[str, str]
) -> list[str]:
    """Return the fields that plainly only name a run. Raises a Question if others may be no settings."""
    needed = list(varying)  # to tell the files apart
    for name in sorted(varying, key=lambda name: (-_distinct(files, name), -varying.index(name))):
        if _distinct(files, *(set(needed) - {name}), *roles.values()) == len(files):
            needed.remove(name)
    spare = [name for name in varying if name not in needed]
    splitting = [name for name in spare if _distinct(files, *needed, name) > _distinct(files, *needed)]
    names: list[str] = []
    if seed := roles.get("replicate"):
        shared = [name for name in varying if _distinct(files, name, seed) > _distinct(files, name)]
        runs = {tuple(map(file.fields.get, (seed, *varying))) for file in files}
        if _distinct(files, *needed, seed) > _distinct(files, seed):  # a grid of settings by seeds
            # A number that differs in every run may be a sampled setting. Text that does is a name.
            is_text = {name for file in files for name in splitting if isinstance(file.fields.get(name), str)}
            of_one_run = [
                name for name in splitting if _distinct(files, name, seed, *needed) == _distinct(files, name)
            ]
            names = [name for name in of_one_run if name in is_text]
        elif len(runs) == _distinct(files, seed) and min(Counter(run[1:] for run in runs).values()) > 1:
            return []  # each run has a seed of its own, and each setting has several
        likely = [name for name in varying if name not in splitting] or shared
    else:
        splitting, likely = spare if len(spare) > MOST_SPARE_FIELDS else splitting, needed
    if doubtful := [name for name in splitting if name not in names]:
        listed = ", ".join(doubtful[:MOST_FIELDS_NAMED]) + ", ..." * (len(doubtful) > MOST_FIELDS_NAMED)
        raise Question(
            f"It is not plain which fields are settings, and which only describe a run: {listed}.",
            {_settings_flag(likely): "Name the settings, for example"},
        )
    if names:
        say(f"{', '.join(names)}: different in every run, so taken as its name. --settings says otherwise.")
    return names


def _settings_flag(names: Sequence[str]) -> str:
    return f"--settings {','.join(names) or 'none'}"
