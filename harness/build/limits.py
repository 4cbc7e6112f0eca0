"""Runs a build's tools within limits on time, memory and file size.

The tools run in a process group that is killed when the harness ends, even if it ends by SIGKILL.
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
from typing import IO

from harness.build.tools import Result
from harness.errors import BuildError, LimitReached

DEFAULT_SECONDS = 60.0
MIN_SECONDS = 2.0  # A short timeout is meant for the program, and must not fail a good build.
MAX_MEMORY = 2 << 30
MAX_FILE_BYTES = 1 << 30
MAX_MESSAGE_BYTES = 1 << 20
POLL_SECONDS = 0.1

_OUT_OF_MEMORY = re.compile(r"out of memory|memory exhausted|bad_alloc", re.IGNORECASE)


Process = subprocess.Popen[bytes]
#: Takes the function that starts a tool, and calls it, perhaps under some restriction.
Launcher = Callable[[Callable[[], Process]], Process]


if sys.platform == "win32":
    from harness.build.job import Job as _Group
else:

    class _Group:
        """A process group whose leader is a shell.

        The shell waits on a pipe from the harness. When that closes, it kills the whole group.
        """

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
        ) -> Process:
            # No core dumps. The size of a file is in blocks of 512 bytes, and that of data in KiB.
            file_blocks, data_kib = MAX_FILE_BYTES // 512, self._memory // 1024
            limits = f"ulimit -c 0; ulimit -f {file_blocks}; ulimit -d {data_kib}"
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
            """Linux enforces `ulimit -d` itself. macOS does not, so there `ps` is asked."""
            if sys.platform == "linux":
                return False
            table = subprocess.check_output(["/bin/ps", "-A", "-o", "pgid=", "-o", "rss="])
            rows = (map(int, row.split()) for row in table.splitlines())
            return any(
                group == self._leader.pid and kib * 1024 > self._memory for group, kib in rows
            )

        def close(self) -> None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._leader.pid, signal.SIGKILL)
            self._leader.communicate()


class ToolRunner:
    """Runs the tools of one build in its scratch folder. They share one allowance of time."""

    def __init__(self, folder: Path, seconds: float | None = None) -> None:
        self._folder = folder
        self._seconds = max(seconds or DEFAULT_SECONDS, MIN_SECONDS)
        self._seconds_spent = 0.0
        self._group = _Group(MAX_MEMORY)

    def close(self) -> None:
        self._group.close()

    def run(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        what: str,
        *,
        launch: Launcher | None = None,
        while_waiting: Callable[[], None] | None = None,
    ) -> Result:
        """Run a tool to its end. `what` names the work, as in "assembling a.asm".

        `while_waiting` is called every `POLL_SECONDS` until the tool ends.
        """
        environment = {**environment, "LC_ALL": "C", "TMPDIR": str(self._folder)}
        with tempfile.TemporaryFile(dir=self._folder) as output:

            def start() -> Process:
                return self._group.start(command, self._folder, environment, output)

            try:
                process = launch(start) if launch else start()
            except OSError as error:
                raise BuildError(f"{command[0]}: {error.strerror}") from None
            with contextlib.closing(self._polls(process)) as polls:
                for _ in polls:
                    self._check_limits(what)
                    if os.fstat(output.fileno()).st_size > MAX_MESSAGE_BYTES:
                        raise BuildError(f"{what} was stopped: it gave messages without end")
                    if while_waiting:
                        while_waiting()
            output.seek(0)
            messages = output.read(MAX_MESSAGE_BYTES).decode(errors="replace")
        _, _, last_line = messages.strip().rpartition("\n")
        if process.returncode and _OUT_OF_MEMORY.search(last_line):
            raise _out_of_memory(what)
        if sys.platform != "win32" and process.returncode == -signal.SIGXFSZ:
            raise LimitReached(f"{what} wrote more than {MAX_FILE_BYTES >> 20} MiB")
        return Result(process.returncode == 0, messages.replace("\r\n", "\n").strip())

    def _polls(self, process: Process) -> Generator[None, None, None]:
        """Yield every `POLL_SECONDS` until the process ends. Closing this early kills it."""
        # `process.wait(timeout)` polls with sleeps, which would double a small build's time.
        waiter = threading.Thread(target=process.wait, daemon=True)
        waiter.start()
        try:
            while True:
                began = time.monotonic()
                waiter.join(POLL_SECONDS)
                self._seconds_spent += time.monotonic() - began
                if not waiter.is_alive():
                    return
                yield
        finally:
            process.kill()
            waiter.join()

    def _check_limits(self, what: str) -> None:
        if self._seconds_spent > self._seconds:
            raise LimitReached(f"{what} was stopped after {self._seconds:g} s; see --timeout")
        if self._group.is_over_memory():
            raise _out_of_memory(what)


def _out_of_memory(what: str) -> LimitReached:
    return LimitReached(f"{what} needs more than {MAX_MEMORY >> 20} MiB of memory")
