"""Reads the command line and maps every outcome to an exit status."""

import argparse
import gc
import importlib
import io
import logging
import pkgutil
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from pipeline.cli import commands
from pipeline.cli.status import FAILED, INTERRUPTED, WRONG_INPUT
from pipeline.core.console import complain
from pipeline.core.errors import InputError, require_utf8, unknown_name
from pipeline.results.manifest import without_variables
from pipeline.sweep.command import Command

PROGRAM = "python -m pipeline"
# Hydra shows every library's INFO messages, and these have many.
TALKATIVE = ("fontTools", "matplotlib", "distributed", "numba", "httpx", "httpx2", "alembic", "hydra_plugins")


def run() -> None:
    """The console script, and `python -m pipeline`."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a notebook's stream is not one
        sys.stdout.reconfigure(errors="backslashreplace")  # not every locale can print an arrow
    # Searching the libraries' objects for cycles, as they load and at the exit, costs a tenth of a command.
    gc.set_threshold(10_000)
    status = main(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def main(arguments: Sequence[str]) -> int:
    for name in TALKATIVE:
        logging.getLogger(name).setLevel(logging.WARNING)
    try:
        for word in arguments:
            require_utf8(word)
        line = without_variables(f"{PROGRAM} {shlex.join(arguments)}")
        if arguments and arguments[0] in _command_names():
            return _run_named(arguments[0], arguments[1:], line)
        return _run_overrides(arguments, line)
    except InputError as error:
        complain(str(error))
        return WRONG_INPUT
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        complain(
            f"{error.strerror or error}{where}. Finished cells are kept; repeat the command once it is fixed."
        )
        return FAILED
    except KeyboardInterrupt:
        complain("Interrupted.")
        return INTERRUPTED


def _command_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(commands.__path__)]


def _command(name: str) -> ModuleType:
    return importlib.import_module(f"{commands.__name__}.{name}")


def _parsed(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> argparse.Namespace:
    args, unknown = parser.parse_known_intermixed_args(arguments)  # so that -m may stand between overrides
    if unknown:
        raise InputError(
            f"Unknown argument '{unknown[0]}'. Settings are written key=value, as in metric=mig or "
            f"dry_run=true; see {parser.prog} --help."
        )
    return args


def _run_named(name: str, arguments: Sequence[str], line: str) -> int:
    command = _command(name)
    parser = argparse.ArgumentParser(prog=f"{PROGRAM} {name}", description=command.__doc__)
    command.add_arguments(parser)
    parser.set_defaults(command_line=line)
    return command.run(_parsed(parser, arguments))


def _hydra_flags() -> argparse.ArgumentParser:
    """Hydra's flags are read here, so that they may stand anywhere and -cd may be repeated."""
    parser = argparse.ArgumentParser(prog=PROGRAM, add_help=False)
    parser.add_argument("overrides", nargs="*")
    for flags in ("-m --multirun", "-r --run", "-h --help", "-sc --shell-completion"):
        parser.add_argument(*flags.split(), action="store_true")
    for flag in ("--hydra-help", "--version", "--resolve"):
        parser.add_argument(flag, action="store_true")
    parser.add_argument("-cd", "--config-dir", action="append", default=[])
    parser.add_argument("-cn", "--config-name")
    parser.add_argument("-c", "--cfg")
    parser.add_argument("-p", "--package")
    parser.add_argument("-i", "--info", nargs="?", const="all")
    return parser


def _run_overrides(arguments: Sequence[str], line: str) -> int:
    args = _parsed(_hydra_flags(), arguments)
    for word in args.overrides:
        if word in _command_names():
            raise InputError(f"The command comes first: {PROGRAM} {word} ...")
        if "=" not in word and Path(word).is_file():
            raise InputError(f"To score a file, write: {PROGRAM} score {word}")
        if word.isidentifier():
            raise unknown_name("command", word, _command_names())
    command = Command(args.overrides, args.multirun, args.config_dir, args.config_name, line)

    from pipeline.cli import usage

    if args.help:
        print(usage.help_text(command, {name: _command(name).__doc__ or "" for name in _command_names()}))
    elif args.cfg or args.info or args.hydra_help or args.version or args.shell_completion:
        asked = {name: vars(args)[name] for name in usage.HYDRA_QUESTIONS}
        usage.ask_hydra(command, {name: value for name, value in asked.items() if value})
    else:
        from pipeline.cli.sweeping import run_command

        return run_command(command)
    return 0
