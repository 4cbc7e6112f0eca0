"""What the guest's terminal is wired to: the host's own, or a script."""

import sys

from harness.console.base import Console


def host_console() -> Console:
    """The console for this process's own standard streams. Close it to restore the terminal."""
    if sys.platform == "win32":
        from harness.console.windows import WindowsConsole as HostConsole
    else:
        from harness.console.posix import PosixConsole as HostConsole
    return HostConsole()
