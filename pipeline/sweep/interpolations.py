"""What a config's `${...}` say about a cell: which options follow the seed, and which hold a secret.

An environment variable may hold a token. So text that comes from one is stored as `${oc.env:NAME}`, and
the variable as a hash. A number, or the path of a file, is a setting and is stored as it is.
"""

import hashlib
import os
import re
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from pipeline.core import InputError
from pipeline.results.files import as_text

Variables = Mapping[str, str]

_REFERENCE = re.compile(r"(?<!\\)\$\{(\.*)([\w.]+)\}")
_VARIABLE = re.compile(r"""(?:\$\{oc\.env:\s*['"]?|env_set\.)(\w+)""")
_HASH_ROUNDS = 20_000  # slow, so that trying out guesses of a secret is too


def templates(raw: Mapping[str, Any], values: Mapping[str, Any], varying: Collection[str]) -> dict[str, str]:
    """Return the options that are made from one of the `varying` keys, with their other references filled in.

    `raw` and `values` are a config by dotted key, before and after its interpolations are resolved.
    """

    def template(key: str) -> str:
        def filled(reference: re.Match[str]) -> str:
            dots, name = reference.groups()
            name = ".".join([*key.split(".")[: -len(dots)], name]) if dots else name
            if name in varying:
                return f"${{{name}}}"
            inner = template(name) if name in raw else ""
            return inner if follows(inner) else as_text(values.get(name, reference[0]))

        return _REFERENCE.sub(filled, as_text(raw[key]))

    def follows(text: str) -> bool:
        return any(name in varying for _, name in _REFERENCE.findall(text))

    options = (key for key, value in raw.items() if "." in key and key not in varying and "${" in repr(value))
    return {key: text for key in options if follows(text := template(key))}


def variables_read(raw: Any) -> dict[str, str]:
    """Return the environment variables that an unresolved config reads, with their present values."""
    return {name: os.environ[name] for name in _VARIABLE.findall(repr(raw)) if os.environ.get(name)}


def hidden(value: Any, raw: Any, variables: Variables) -> Any:
    """Return a config with placeholders for these variables' values, wherever `raw` has an interpolation."""
    if not variables or "${" not in repr(raw):
        return value
    if isinstance(value, dict):
        inner = raw if isinstance(raw, dict) else dict.fromkeys(value, raw)
        return {key: hidden(item, inner.get(key), variables) for key, item in value.items()}
    if isinstance(value, list):
        return [hidden(item, raw, variables) for item in value]
    if isinstance(value, str) and not os.path.exists(os.path.expanduser(value)):  # noqa: PTH110, PTH111 (any text)
        return _replaced(value, variables, "{}")
    return value


def revealed(value: Any, names: Collection[str]) -> Any:
    """Undo `hidden`, from this process's environment. Raises InputError for a variable that is not set."""

    def value_of(match: re.Match[str]) -> str:
        if match[1] in names and match[1] not in os.environ:
            raise InputError(f"Set the variable {match[1]}, as it was for the command that made the results.")
        return os.environ[match[1]] if match[1] in names else match[0]

    if isinstance(value, dict) and names:
        return {key: revealed(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [revealed(item, names) for item in value]
    return re.sub(r"\$\{oc\.env:(\w+)\}", value_of, value) if isinstance(value, str) else value


def scrubbed(message: str, variables: Variables) -> str:
    """Return a message with placeholders for the values that stand in it as words. Short numbers stay."""
    secrets = {name: value for name, value in variables.items() if not re.fullmatch(r"[\d.,-]{0,10}", value)}
    return _replaced(message, secrets, r"(?<![^\W_]){}(?![^\W_])") if secrets else message


def placeholder(name: str) -> str:
    return f"${{oc.env:{name}}}"


@cache
def variable_hash(name: str, value: str) -> str:
    """Return a hash that tells a variable's values apart without showing them."""
    return hashlib.pbkdf2_hmac("sha256", os.fsencode(value), name.encode(), _HASH_ROUNDS).hex()[:12]


def _replaced(text: str, variables: Variables, form: str) -> str:
    names = {value: name for name, value in variables.items()}
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(form.format(f"(?:{longest_first})"), lambda match: placeholder(names[match[0]]), text)
