import io
import sys

from pipeline.app.cli import main

if __name__ == "__main__":
    if isinstance(sys.stdout, io.TextIOWrapper):  # a notebook's stream is not one
        sys.stdout.reconfigure(errors="backslashreplace")  # not every locale can print an arrow
    sys.exit(main(sys.argv[1:]))
