"""Turns a user's source and object files into an executable, or finds that in the cache."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from harness.build import cache, tools
from harness.build.options import NO_OPTIONS, BuildOptions
from harness.errors import BuildError


def build(
    paths: Sequence[Path], options: BuildOptions = NO_OPTIONS, *, library: bool = False
) -> Path:
    """Returns the executable's path in the cache. The tools' warnings go to stderr.

    A `library` needs no entry point. Each extern that neither its files nor the C library define
    gets a stand-in: a page in the section `.harness.extern`, which begins with `ud2`.
    """
    if not paths:
        raise BuildError("there is no file to build")
    for path in paths:
        if not os.path.isfile(path):
            raise BuildError(f"{path}: {'not a file' if os.path.exists(path) else 'no such file'}")
    files = _resolved(paths)
    current_folder = [] if options.confined else [Path()]
    source_folders = [file.parent for file in files]
    # Includes are searched for in this order.
    readable = [*options.include, *current_folder, *options.readable, *source_folders]
    options = options._replace(include=_resolved(options.include), readable=_resolved(readable))
    key = _cache_key(files, options, library)
    built = cache.look_up(key)
    if built is None:
        from harness.build.steps import build_afresh  # slow to import

        try:
            made = build_afresh(files, options, library)
        except BuildError as error:
            raise BuildError(_with_relative_paths(str(error))) from None
        built = cache.store(key, made.inputs, made.name, made.program, made.warnings)
    if built.warnings:
        print(_with_relative_paths(built.warnings), file=sys.stderr)
    return built.program


def _cache_key(files: Sequence[Path], options: BuildOptions, library: bool) -> str:
    """A digest of all that decides the result, apart from the contents of the files."""
    request = (files, library, options._replace(timeout=None, sysroot=None))
    variables = (os.environ.get("NASMENV"), os.environ.get("HARNESS_CC"))
    return cache.digest(ascii((request, variables, tools.fingerprint(), _own_version())).encode())


def _with_relative_paths(messages: str) -> str:
    """A build uses absolute paths. Shorten those in the current folder, as a user types them."""
    prefix = os.path.join(os.getcwd(), "")
    if os.path.dirname(os.getcwd()) == os.getcwd():  # the root
        return messages
    return re.sub(rf"""(?<![^\s(`'"]){re.escape(prefix)}""", "", messages)


def _resolved(paths: Sequence[Path]) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(Path(path).resolve() for path in paths))


@functools.cache
def _own_version() -> list[tuple[str, int, int]]:
    """The size and time of each module that builds, so that a new harness builds afresh."""
    here = Path(__file__).parent
    modules = [*os.scandir(here), *os.scandir(here.with_name("binary"))]
    found = [(each.name, each.stat()) for each in modules if each.name.endswith(".py")]
    return sorted((name, status.st_size, status.st_mtime_ns) for name, status in found)
