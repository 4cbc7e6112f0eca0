"""The driver: its stops, its observers, its limits, and the line that shows progress."""

import io

import pytest

from harness import LimitReached
from harness.console.base import STDOUT
from harness.console.virtual import VirtualConsole
from harness.linux.process import Process
from harness.linux.settings import Settings
from harness.observe.strict.strict import Strict
from harness.programs import open_image
from harness.running import progress
from harness.running.observer import Observer, Stop
from harness.running.run import Limits, Run
from tests.support.programs import source

PRINT = "mov eax, 1\nmov edi, 1\nmov rsi, rsp\nmov edx, 1\nsyscall\n"
REWRITES_ITSELF = "jmp w\nsection .w write exec\nw: inc byte [rel .n + 1]\n.n: mov al, 0\njmp w"


def started(tmp_path, body, limits=None):
    image = open_image(source(tmp_path, f"global _start\n_start: {body}"))
    return Run(Process(image, VirtualConsole(), Settings()), limits)


def test_each_stop_is_yielded_before_the_kernel_acts_on_it(tmp_path):
    run = started(tmp_path, f"{PRINT}rdtsc\nud2")
    written = run.process.console.written[STDOUT]
    seen = [(stop, len(written)) for stop in run.stops() if stop is not Stop.PAUSE]
    assert seen == [(Stop.SYSCALL, 0), (Stop.TRAP, 1), (Stop.CRASH, 1)]
    assert run.crashed().past.fault.rip == run.image.entry + 22


def test_a_stop_waits_after_a_break_and_can_be_dismissed(tmp_path):
    run = started(tmp_path, PRINT * 3 + "ud2")

    def next_call():
        return next(stop for stop in run.stops() if stop is Stop.SYSCALL)

    next_call()
    next_call()
    run.dismiss()
    run.finish()
    assert len(run.process.console.written[STDOUT]) == 2


def test_an_observer_is_told_only_while_it_is_attached(tmp_path):
    class Counter(Observer):
        calls = 0

        def on_stop(self, stop):
            self.calls += stop is Stop.SYSCALL

    run = started(tmp_path, PRINT * 3 + "ud2")
    with run.attach(Counter()) as counter:
        run.finish(until=lambda: len(run.process.console.written[STDOUT]) == 2)
    run.finish()
    assert counter.calls == 2


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    "limits",
    [Limits(seconds=0.01), Limits(computing=0.01), Limits(stall=0.01), Limits(instructions=99)],
)
def test_each_limit_ends_code_that_rewrites_itself(tmp_path, limits, strict):
    run = started(tmp_path, REWRITES_ITSELF, limits)
    if strict:
        run.attach(Strict(run))
    with pytest.raises(LimitReached):
        run.finish()
    assert limits.instructions in (None, run.machine.count)


@pytest.mark.parametrize("uses_terminal", [False, True])
def test_progress_keeps_off_a_terminal_that_the_program_uses(tmp_path, monkeypatch, uses_terminal):
    monkeypatch.setattr(progress, "DELAY", 0)
    run, terminal = started(tmp_path, PRINT + "jmp $", Limits(instructions=2000)), io.StringIO()
    run.process.console.real_time = True
    run.process.console.terminals = (False, uses_terminal, True)
    with run.attach(progress.Progress(run, terminal)), pytest.raises(LimitReached):
        run.finish()
    shown = terminal.getvalue().split("\r")
    assert ("instructions, in _start" in terminal.getvalue()) != uses_terminal
    assert uses_terminal or shown[-2].isspace()
