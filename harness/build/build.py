"""Turns a user's source and object files into an executable, or finds that in the cache."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from harness.build import cache, tools
from harness.build.options import NO_OPTIONS, BuildOptions
from harness.errors import BuildError


def build(
    paths: Sequence[Path], options: BuildOptions = NO_OPTIONS, *, library: bool = False
) -> Path:
    """Returns the executable's place in the cache. The tools' warnings go to stderr.

    A `library` needs no entry point. Each extern that neither its files nor the C library define
    becomes a page in the section `.harness.extern`, beginning with `ud2`.
    """
    if not paths:
        raise BuildError("there is no file to build")
    for path in paths:
        if not os.path.isfile(path):
            raise BuildError(f"{path}: {'not a file' if os.path.exists(path) else 'no such file'}")
    files = _resolved(paths)
    current = [] if options.confined else [Path()]
    # Includes are searched for in this order.
    readable = [*options.include, *current, *options.readable, *(file.parent for file in files)]
    options = options._replace(include=_resolved(options.include), readable=_resolved(readable))
    asked = (files, library, options._replace(timeout=None, sysroot=None))
    surroundings = (os.environ.get("NASMENV"), os.environ.get("HARNESS_CC"), tools.fingerprint())
    request = cache.digest(ascii((asked, surroundings, _own_version())).encode())
    built = cache.look_up(request)
    if built is None:
        from harness.build.steps import build_afresh  # A cached program needs none of that.

        built = cache.store(request, *build_afresh(files, options, library))
    if built.warnings:
        print(built.warnings, file=sys.stderr)
    return built.program


def _resolved(paths: Sequence[Path]) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(Path(path).resolve() for path in paths))


@functools.cache
def _own_version() -> list[tuple[str, int, int]]:
    """The code that builds decides what comes out, so it belongs in the cache's key."""
    here = Path(__file__).parent
    modules = [*os.scandir(here), *os.scandir(here.with_name("binary"))]
    found = [(each.name, each.stat()) for each in modules if each.name.endswith(".py")]
    return sorted((name, status.st_size, status.st_mtime_ns) for name, status in found)
