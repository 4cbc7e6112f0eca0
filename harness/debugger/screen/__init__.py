"""The debugger's front end for a terminal, built on Textual.

app.py        takes keys and runs commands; commands.py says what each key does
panes.py      holds all the panes; layout.py places them
pane.py       what the panes share. They are in code.py, registers.py, stack.py, variables.py,
              memory.py, terminal.py and lists.py.
bars.py       the rows above and below the panes; messages.py has their text
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING

from harness.errors import UsageError

if TYPE_CHECKING:
    from harness.debugger.buffers import Buffer
    from harness.debugger.core import Launcher

#: The terminal's device for each of standard input, output and error.
_DEVICES = ("CONIN$", "CONOUT$", "CONOUT$") if os.name == "nt" else ("/dev/tty",) * 3


def open_screen(
    launcher: Launcher,
    given: bytes | None = None,
    breakpoints: Sequence[str] = (),
    message: str = "",
    buffers: Sequence[Buffer] = (),
) -> int:
    """Debug a program until the user quits. `given` is its standard input, if not the keyboard."""
    from harness.debugger.core import Debugger
    from harness.debugger.screen.app import DebuggerApp
    from harness.debugger.screen.layout import terminal_size

    with _own_terminal():
        size = terminal_size(*os.get_terminal_size(1))
        with closing(Debugger(launcher, size, given, buffers)) as debugger:
            for where in breakpoints:
                debugger.breakpoints.add_typed(where, debugger.current_file())
            for name in ("COLUMNS", "LINES"):  # Textual would prefer these to the real size.
                os.environ.pop(name, None)
            app = DebuggerApp(debugger, message, run_at_once=bool(breakpoints))
            try:
                app.run()
            finally:
                app.worker.stop()
    return app.return_code or 0


@contextmanager
def _own_terminal() -> Iterator[None]:
    """Connect the standard streams to the terminal, if a shell or pytest has redirected them."""
    sys.stdout.flush()
    with ExitStack() as stack:
        for stream, device in enumerate(_DEVICES):
            if os.isatty(stream):
                continue
            try:
                terminal = os.open(device, os.O_RDWR)
            except OSError:
                raise UsageError(
                    "the debugger's screen needs a terminal, and there is none"
                ) from None
            redirected = os.dup(stream)
            stack.callback(os.close, redirected)
            stack.callback(os.dup2, redirected, stream)
            os.dup2(terminal, stream)
            os.close(terminal)
        yield
