"""Named groups of latents or of factors, as a user lists them in a metric's options."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from pipeline.core import InputError
from pipeline.core.errors import unknown_name

Member = int | str  # a position counted from 0, a name, or a pattern such as "z1*"
Groups = dict[str, list[Member] | Member]

MOST_CHOICES_SHOWN = 50


def group_columns(
    groups: Groups, given: Sequence[str], scored: Sequence[str], what: str
) -> dict[str, list[int]]:
    """Return each group's members as positions in `scored`. `what` is "latent" or "factor".

    Members refer to the `given` columns, so dropping a collapsed latent or a constant factor shifts no
    position; it only leaves its group. Raises InputError for an empty group or an unknown or shared member.
    """
    if not groups:
        raise InputError(f"{what}_groups names no group. List some, or leave the option out.")
    if len(set(given)) < len(given):
        raise InputError(f"{what}_groups needs each {what} to have its own name, and some share one.")
    owners: dict[str, str] = {}
    for group, members in groups.items():
        if members == []:
            raise InputError(f"The group '{group}' of {what}_groups is empty.")
        for member in members if isinstance(members, list) else [members]:
            for name in _names(member, given, what, f"The group '{group}' of {what}_groups"):
                if owners.setdefault(name, group) != group:
                    raise InputError(
                        f"The groups '{owners[name]}' and '{group}' of {what}_groups overlap: "
                        f"both hold '{name}'."
                    )
    return {group: [at for at, name in enumerate(scored) if owners.get(name) == group] for group in groups}


def _names(member: Member, names: Sequence[str], what: str, place: str) -> list[str]:
    if isinstance(member, int):
        if not 0 <= member < len(names):
            raise InputError(f"{place} has the position {member}, but the {what}s are 0 to {len(names) - 1}.")
        return [names[member]]
    if member in names:
        return [member]
    if matches := [name for name in names if fnmatchcase(name, member)]:
        return matches
    if len(names) > MOST_CHOICES_SHOWN:
        raise InputError(f"{place}: Unknown {what} '{member}'. They run from {names[0]} to {names[-1]}.")
    raise InputError(f"{place}: {unknown_name(what, member, names)}")
