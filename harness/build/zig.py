"""Clang, LLD and musl, from the `ziglang` package. They make x86-64 Linux code on any system.

The package holds musl as source. `zig cc` builds it at the first use, and the result is kept in our
cache. All other work goes straight to `zig clang` and `zig ld.lld`.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from harness.build import cache
from harness.build.limits import ToolRunner
from harness.build.synthetic import Code
from harness.build.toolchain import Libc, Toolchain
from harness.errors import BuildError

TARGET = "x86_64-linux-musl"
HEADERS = (TARGET, "generic-musl", "x86-linux-any", "any-linux-any")
MUSL_SECONDS = 1800
#: A file of the C library in zig's link line. Its path may hold spaces, but it lies in zig's cache.
_LINKED = re.compile(r"[\\/]o[\\/](\w+)[\\/](crt1\.o|lib\w+\.a)\b")

#: Before it reads input, glibc flushes a line-buffered stdout, so a prompt with no newline shows.
#: musl does not, and a textbook program would seem to hang. This wrapper of musl's `read` does it.
_FLUSH_THEN_READ: Code = [
    bytes.fromhex("57 56 52"),  # push rdi, rsi and rdx
    *(bytes.fromhex("488b3d"), "stdout", b"\xe8", "__flbf"),  # __flbf(stdout)
    bytes.fromhex("85c0 740c"),  # If it is not line-buffered, skip the next 12 bytes.
    *(bytes.fromhex("488b3d"), "stdout", b"\xe8", "fflush"),  # fflush(stdout)
    bytes.fromhex("5a 5e 5f"),  # pop rdx, rsi and rdi
    *(b"\xe9", "__real___stdio_read"),  # jmp
]


class ZigToolchain(Toolchain):
    """`program` is the `zig` executable in the package."""

    is_clang = True

    def __init__(self, program: str) -> None:
        self._program = program
        self._lib = (Path(program).resolve().parent / "lib").resolve()
        self.compiler = [program, "clang", f"--target={TARGET}", "-nostdinc"]
        self.compiler += [f"-isystem{folder}" for folder in self.header_folders]

    def linker(self) -> list[str]:
        return [self._program, "ld.lld"]

    @cached_property
    def header_folders(self) -> list[Path]:
        folders = [self._lib / "include", *(self._lib / "libc/include" / name for name in HEADERS)]
        return [folder.resolve() for folder in folders]

    @cached_property
    def _musl(self) -> Path:
        from importlib.metadata import version

        return cache.home("harness-musl") / version("ziglang")

    @cached_property
    def libc(self) -> Libc:
        if not (self._musl / "libc.a").exists():
            self._build_musl()
        # zig's own order: libc.a, then its additions to that, then the compiler's helpers.
        files = sorted(self._musl.glob("*.a"), key=lambda file: ("_rt" in file.name, file.name))
        return Libc(
            start=self._musl / "crt1.o",
            before=[],
            after=[str(file) for file in files],
            files=files,
            wrappers={"__stdio_read": _FLUSH_THEN_READ},
        )

    def defined_by_libc(self, names: Collection[str]) -> set[str]:
        """Check the headers first, so that a test of one routine need not wait for musl's build."""
        # No header declares the compiler's helper routines, whose names begin with two underscores.
        may_be_helpers = any(name.startswith("__") for name in names)
        if not may_be_helpers and self.libc_names().isdisjoint(names):
            return set()
        return super().libc_names().intersection(names)  # This builds musl, if need be.

    def libc_names(self) -> set[str]:
        """Until musl is built, this is a rough list of the names in its headers."""
        if (self._musl / "libc.a").exists():
            return super().libc_names()
        headers = (self._lib / "libc/include/generic-musl").rglob("*.h")
        text = b"".join(map(Path.read_bytes, headers)).decode(errors="replace")
        return set(re.findall(r"(\w+)\)? ?[(;]", text))

    def _build_musl(self) -> None:
        """Have zig link an empty program, and copy the library's files out of zig's cache.

        Any number of processes may do this at once. zig's cache has locks, so one of them compiles
        and the others wait.
        """
        zig_cache = Path(os.environ.get("ZIG_GLOBAL_CACHE_DIR") or self._musl.parent / "zig")
        zig_cache = zig_cache.absolute()
        caches = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(zig_cache))
        command = [self._program, "cc", "-target", TARGET, "-O2", "-fno-sanitize=undefined", "-s"]
        with tempfile.TemporaryDirectory(dir=self._musl.parent) as scratch:
            folder = Path(scratch)
            (folder / "empty.c").write_text("int main(void) { return 0; }\n")
            with (
                contextlib.closing(ToolRunner(folder, MUSL_SECONDS)) as tools,
                contextlib.closing(_Progress(zig_cache / "o")) as progress,
            ):
                succeeded, messages = tools.run(
                    [*command, "-v", "empty.c", "-o", "empty"],
                    os.environ | caches,
                    "building musl",
                    while_waiting=progress.show,
                )
            last_line = messages.rpartition("\n")[2]
            files = _LINKED.findall(last_line)
            if not succeeded or not files:
                raise BuildError(f"zig could not build the C library, musl:\n{messages[-2000:]}")
            (folder / "made").mkdir()
            for digest, name in files:
                shutil.copyfile(zig_cache / "o" / digest / name, folder / "made" / name)
            with contextlib.suppress(OSError):  # Another process was first.
                (folder / "made").rename(self._musl)


class _Progress:
    """Says that musl is being built, once that proves slow. A terminal gets a running count."""

    QUIET_POLLS = 10  # one second

    def __init__(self, zig_outputs: Path) -> None:
        self._zig_outputs = zig_outputs
        self._polls = 0
        self._outputs_at_start = self._count_outputs()

    def _count_outputs(self) -> int:
        return len(os.listdir(self._zig_outputs)) if self._zig_outputs.exists() else 0

    def show(self) -> None:
        self._polls += 1
        if self._polls == self.QUIET_POLLS:
            message = "harness: building the C library, musl. This is done once, in about a minute."
            print(message, file=sys.stderr, flush=True)
        if self._polls > self.QUIET_POLLS and sys.stderr.isatty():
            compiled = self._count_outputs() - self._outputs_at_start
            print(f"\r{compiled} of about 1,100 files", end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._polls > self.QUIET_POLLS and sys.stderr.isatty():
            print("\r" + " " * 40, end="\r", file=sys.stderr, flush=True)
