"""The debugger: how soon its screen opens and answers a key, and what running under it costs."""

import os
import statistics
import time
from collections.abc import Iterator

from bench.common import HARNESS, PROGRAMS, ROOT, Row, seconds
from harness.cli.dap import launcher_for
from harness.debugger.core import Debugger
from harness.debugger.terminal import Terminal as Console
from tests.support.pty import Terminal

ENVIRONMENT = os.environ | {"TERM": "xterm-256color", "LANG": "C.UTF-8", "PYTHONPATH": str(ROOT)}
LONG_GAME = 60 * 60 * 5  # frames
STEPS = 40


def _open_screen(*words: object) -> Terminal:
    return Terminal([*HARNESS, "debug", *words], size=(120, 40), env=ENVIRONMENT, cwd=ROOT)


def _wait_for(terminal: Terminal, text: str) -> None:
    start = len(terminal.output)
    terminal.until(lambda: terminal.output.find(text.encode(), start) >= 0, timeout=3600)


def _seconds_to_open(*words: object) -> float:
    started = time.perf_counter()
    with _open_screen(*words) as terminal:
        _wait_for(terminal, "quit")
        return time.perf_counter() - started


def _milliseconds_per_key(terminal: Terminal, key: str) -> float:
    """The median milliseconds from a key to the title's new count of instructions."""
    times = []
    for _ in range(STEPS):
        while terminal.pump(0.05):
            pass
        terminal.send(key)
        times.append(seconds(lambda: _wait_for(terminal, "instruction")))
    return 1000 * statistics.median(times)


def _slowdown(program: object) -> float:
    """How many times as long the program takes under the debugger as in a plain run."""
    launcher = launcher_for([str(program)], arguments=[])
    with launcher(Console((80, 24), given=b"")) as run:
        plain = seconds(run.finish)
    debugger = Debugger(launcher, (80, 24), given=b"")
    debugged = seconds(debugger.resume)
    debugger.close()
    return debugged / plain


def measure() -> Iterator[Row]:
    for name in ("examples/average.asm", "tests/harness/debugger/programs/greet.asm", "baremetal"):
        best = min(_seconds_to_open(name) for _ in range(5))
        yield Row(f"open the screen on {os.path.basename(name)}", best, None, 1, "s")
    for label, words in {
        "at the start of fib": [PROGRAMS / "fib.asm"],
        "after five minutes of the raycaster": ["--keys", f"enter d*{LONG_GAME}"],
    }.items():
        with _open_screen(*words) as terminal:
            _wait_for(terminal, "quit")
            if "--keys" in words:
                terminal.send("c")
                _wait_for(terminal, "ENDED")
                terminal.send("Brender_frame\rC")
                _wait_for(terminal, "breakpoint.")
            yield Row(f"a step, {label}", _milliseconds_per_key(terminal, "s"), None, 50, "ms")
            yield Row(f"a step back, {label}", _milliseconds_per_key(terminal, "S"), None, 50, "ms")
    for name in ("fib", "sieve", "writes"):
        times = min(_slowdown(PROGRAMS / f"{name}.asm") for _ in range(3))
        yield Row(f"{name} under the debugger, against a plain run", times, None, 2.5, "times")
