"""The system calls, by family. Importing one registers its handlers."""

from harness.linux.syscalls import clocks, io, process, signals

__all__ = ["clocks", "io", "process", "signals"]
