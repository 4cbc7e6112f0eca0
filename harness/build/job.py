"""A Windows job object: it caps its processes' memory, and ends them when its handle closes."""

from __future__ import annotations

import ctypes
import struct
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

assert sys.platform == "win32"

_EXTENDED_LIMIT_INFORMATION = 9
_LIMIT_PROCESS_MEMORY, _KILL_ON_JOB_CLOSE = 0x100, 0x2000
_PROCESS_SET_QUOTA, _PROCESS_TERMINATE = 0x100, 1
#: JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which we set LimitFlags and ProcessMemoryLimit.
_LIMITS = struct.Struct("<16xI92xQ24x")

_kernel = ctypes.WinDLL("kernel32")
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = ctypes.c_void_p


class Job:
    """The Windows form of the process group in `limits`."""

    def __init__(self, memory: int) -> None:
        self._handle = ctypes.c_void_p(_kernel.CreateJobObjectW(None, None))
        limits = _LIMITS.pack(_LIMIT_PROCESS_MEMORY | _KILL_ON_JOB_CLOSE, memory)
        _kernel.SetInformationJobObject(
            self._handle, _EXTENDED_LIMIT_INFORMATION, limits, len(limits)
        )

    def start(
        self, command: Sequence[str], folder: Path, env: Mapping[str, str], output: IO[bytes]
    ) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        access = _PROCESS_SET_QUOTA | _PROCESS_TERMINATE
        handle = ctypes.c_void_p(_kernel.OpenProcess(access, False, process.pid))
        _kernel.AssignProcessToJobObject(self._handle, handle)
        _kernel.CloseHandle(handle)
        return process

    def is_over_memory(self) -> bool:
        """Always false, since Windows refuses an allocation past the cap."""
        return False

    def close(self) -> None:
        _kernel.CloseHandle(self._handle)
