import os
import sys

# `python -m` imports from the current folder first, and that may hold a stranger's files.
sys.path[:] = [folder for folder in sys.path if folder not in ("", os.getcwd())]

from harness.cli import command  # noqa: E402

command()
