"""Runs a build's tools within limits on time, memory and file size.

The tools belong to a group that the system ends when the harness does, even if that is killed.
"""

from __future__ import annotations

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from harness.errors import BuildError, LimitReached

DEFAULT_SECONDS = 60.0
LEAST_SECONDS = 2.0  # a short timeout is meant for the program, and must not fail a sound build
MOST_MEMORY = 2 << 30
MOST_FILE_BYTES = 1 << 30
MOST_MESSAGE_BYTES = 1 << 20
POLL_SECONDS = 0.1

_OUT_OF_MEMORY = re.compile(r"out of memory|memory exhausted|bad_alloc", re.IGNORECASE)


class Result(NamedTuple):
    succeeded: bool
    messages: str


if sys.platform == "win32":
    from harness.build.job import Job as _Group
else:

    class _Group:
        """A process group. Its leader waits on a pipe from us, and kills all when that closes."""

        def __init__(self, memory: int) -> None:
            self._memory = memory
            self._leader = subprocess.Popen(
                ["/bin/sh", "-c", "read line; kill -9 0"],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                process_group=0,
            )

        def start(
            self, command: Sequence[str], folder: Path, env: Mapping[str, str], output: IO[bytes]
        ) -> subprocess.Popen[bytes]:
            limits = (
                f"ulimit -c 0; ulimit -f {MOST_FILE_BYTES >> 9}; ulimit -d {self._memory >> 10}"
            )
            return subprocess.Popen(
                ["/bin/sh", "-c", f'{{ {limits}; }} 2>&-; exec "$@"', "sh", *command],
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=self._leader.pid,
            )

        def is_over_memory(self) -> bool:
            """Linux enforces `ulimit -d` itself. macOS does not, so there we have to look."""
            if sys.platform == "linux":
                return False
            table = subprocess.check_output(["/bin/ps", "-A", "-o", "pgid=", "-o", "rss="])
            rows = (map(int, row.split()) for row in table.splitlines())
            return any(
                group == self._leader.pid and kib << 10 > self._memory for group, kib in rows
            )

        def close(self) -> None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._leader.pid, signal.SIGKILL)
            self._leader.communicate()


class Tools:
    """Runs the tools of one build in its scratch folder. They share one allowance of time."""

    def __init__(self, folder: Path, seconds: float | None = None) -> None:
        self._folder = folder
        self._seconds = max(seconds or DEFAULT_SECONDS, LEAST_SECONDS)
        self._spent = 0.0
        self._group = _Group(MOST_MEMORY)

    def close(self) -> None:
        self._group.close()

    def run(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        what: str,
        *,
        launch: Callable[[Callable[[], subprocess.Popen[bytes]]], subprocess.Popen[bytes]]
        | None = None,
        while_waiting: Callable[[], None] | None = None,
    ) -> Result:
        """Run a tool to its end. `what` names the work, as in "assembling a.asm".

        `launch` is given the function that starts the tool, and calls it, as under a restriction.
        """
        environment = {**environment, "LC_ALL": "C", "TMPDIR": str(self._folder)}
        with tempfile.TemporaryFile(dir=self._folder) as output:

            def start() -> subprocess.Popen[bytes]:
                return self._group.start(command, self._folder, environment, output)

            try:
                process = launch(start) if launch else start()
            except OSError as error:
                raise BuildError(f"{command[0]}: {error.strerror}") from None
            flooded = False
            with contextlib.closing(self._polls(process)) as polls:
                for _ in polls:
                    self._check(what)
                    if flooded := os.fstat(output.fileno()).st_size > MOST_MESSAGE_BYTES:
                        break
                    if while_waiting:
                        while_waiting()
            output.seek(0)
            messages = output.read(MOST_MESSAGE_BYTES).decode(errors="replace")
        if flooded:
            raise BuildError(f"{what} was stopped: it gave messages without end")
        if process.returncode and _OUT_OF_MEMORY.search(messages.strip().rpartition("\n")[2]):
            raise _out_of_memory(what)
        if process.returncode == -getattr(signal, "SIGXFSZ", 1):
            raise LimitReached(f"{what} wrote more than {MOST_FILE_BYTES >> 20} MiB")
        return Result(process.returncode == 0, messages.replace("\r\n", "\n").strip())

    def _polls(self, process: subprocess.Popen[bytes]) -> Generator[None, None, None]:
        """Yields now and then until the process ends. Closing it early kills the process."""
        # A plain `wait(timeout)` sleeps between looks, which would double a small build's time.
        waiter = threading.Thread(target=process.wait, daemon=True)
        waiter.start()
        try:
            while True:
                began = time.monotonic()
                waiter.join(POLL_SECONDS)
                self._spent += time.monotonic() - began
                if not waiter.is_alive():
                    return
                yield
        finally:
            process.kill()
            waiter.join()

    def _check(self, what: str) -> None:
        if self._spent > self._seconds:
            raise LimitReached(f"{what} was stopped after {self._seconds:g} s; see --timeout")
        if self._group.is_over_memory():
            raise _out_of_memory(what)


def _out_of_memory(what: str) -> LimitReached:
    return LimitReached(f"{what} needs more than {MOST_MEMORY >> 20} MiB of memory")
