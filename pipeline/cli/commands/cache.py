"""Show the size of the cache of fitted encoders, or clear it."""

import argparse

from rich.filesize import decimal

from pipeline.core.console import say
from pipeline.core.wording import counted
from pipeline.results.fits import FITS_FOLDER, cache_size, clear_cache


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        choices=["size", "clear"],
        default="size",
        help="clear removes the stored fits and keeps all results (default: size)",
    )


def run(args: argparse.Namespace) -> int:
    fits, size = cache_size(FITS_FOLDER)
    if args.action == "size":
        say(f"{FITS_FOLDER} holds {counted(fits, 'fit')} in {decimal(size)}.")
        return 0
    running = clear_cache(FITS_FOLDER)
    fits_left, size_left = cache_size(FITS_FOLDER)
    say(f"Removed {counted(max(0, fits - fits_left), 'fit')}, freeing {decimal(max(0, size - size_left))}.")
    if running:
        say(f"Kept the files of {counted(running, 'training')} in progress.")
    return 0
