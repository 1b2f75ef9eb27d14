"""Reads the command line and maps every outcome to an exit status."""

import argparse
import importlib
import pkgutil
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from hydra._internal.utils import get_args_parser

from pipeline.app import commands
from pipeline.app.command import Command
from pipeline.app.console import complain
from pipeline.app.planning.composer import Composer
from pipeline.app.sweep import INTERRUPTED, run_command
from pipeline.app.usage import usage
from pipeline.core.errors import InputError, unknown_name

PROGRAM = "python -m pipeline"
FAILED, WRONG_INPUT = 1, 2


def main(arguments: Sequence[str]) -> int:
    try:
        if arguments and arguments[0] in _command_names():
            return _run_named(arguments[0], arguments[1:])
        return _run_hydra(arguments)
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


def _run_named(name: str, arguments: Sequence[str]) -> int:
    command = _command(name)
    parser = argparse.ArgumentParser(prog=f"{PROGRAM} {name}", description=command.__doc__)
    command.add_arguments(parser)
    return command.run(_parsed(parser, arguments))


def _run_hydra(arguments: Sequence[str]) -> int:
    parser = get_args_parser()
    parser.prog = PROGRAM
    args = _parsed(parser, arguments)
    for word in args.overrides:
        if word in _command_names():
            raise InputError(f"The command comes first: {PROGRAM} {word} ...")
        if "=" not in word and Path(word).is_file():
            raise InputError(f"To score a file, write: {PROGRAM} score {word}")
        if word.isidentifier():
            raise unknown_name("command", word, _command_names())
    if args.shell_completion or args.experimental_rerun:
        raise InputError("Hydra's --shell-completion and --experimental-rerun are not supported.")
    config_dirs = [folder for folder in (args.config_dir, args.config_path) if folder]
    if args.help or args.hydra_help or args.cfg or args.info:
        _explain(Composer(config_dirs, args.config_name), parser, args)
        return 0
    return run_command(Command(args.overrides, args.multirun, config_dirs, args.config_name))


def _explain(composer: Composer, parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    hydra, name = composer.hydra, composer.config_name
    with composer.plain_errors():
        if args.help:
            summaries = {command: _command(command).__doc__ or "" for command in _command_names()}
            print(usage(composer, args.overrides, summaries))
        elif args.hydra_help:
            hydra.hydra_help(name, parser, args)
        elif args.cfg:
            hydra.show_cfg(name, args.overrides, args.cfg, args.package, args.resolve)
        else:
            hydra.show_info(args.info, name, args.overrides)
