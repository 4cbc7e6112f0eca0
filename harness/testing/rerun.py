"""Finds out whether a call went wrong because of the junk, and which piece of junk is to blame.

The call is run again from its first instruction, on a spare machine: once with no junk at all,
and then with more and more of it put back, until only the junk that matters is left out. These
runs have no effect outside. They cannot write files, and Python functions are not called again:
their answers are reused.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from harness.binary.elf import WRITE
from harness.errors import CallerStackWritten, Crash, Error, LimitReached
from harness.linux.kernel import Kernel
from harness.linux.process import Process
from harness.machine.faults import BREAKPOINT
from harness.machine.registers import RIP, RSP, signed
from harness.running.observer import Stop
from harness.running.run import Limits, Run
from harness.testing.addresses import FLUSH, HEAP_START, RETURNED
from harness.testing.call import Call
from harness.testing.call_run import ALL_INSTRUCTIONS
from harness.testing.caller import Caller
from harness.testing.capture import MAX_ENDLESS_WAITS, CapturedPipes
from harness.testing.frame import Frame
from harness.testing.junk_pieces import AFTER_PYTHON_CALLS, JunkPiece, junk_pieces
from harness.testing.options import CALL_SECONDS
from harness.testing.replacements import return_to_guest
from harness.testing.result import Result

#: The rerun of a call that ran out of time gets this share of the time. A loop that is really
#: endless then costs little more, and one that junk made long ends well within it.
SHARE_OF_TIME = 0.2
#: With junk, a rerun may take twice the instructions of the one without any, and this many more.
SPARE_INSTRUCTIONS = 10_000
MAX_MEMORY = 256 << 20  # of a program whose failure is run again, which takes two more copies
MAX_SHOWN = 120  # characters of a value in a message
_MAY_COME_FROM_JUNK = (Crash, LimitReached, CallerStackWritten)

#: What a call has produced. Each key names a part for a message, such as "rax" or "stdout".
Outcome = dict[str, Any]


class _Verdict(NamedTuple):
    culprits: list[JunkPiece]
    with_junk: Outcome | None  # None if the call then fails
    without_junk: Outcome


def add_junk_note(caller: Caller, call: Call, error: Error) -> None:
    """If a call has crashed or hung only because of junk, say so in the error's first line."""
    mapped = sum(region.end - region.start for region in caller.memory.regions if region.access)
    if not isinstance(error, _MAY_COME_FROM_JUNK) or mapped > MAX_MEMORY:
        return
    seconds = call.options.seconds(CALL_SECONDS)
    if isinstance(error, LimitReached) and not call.options.instructions:
        seconds *= SHARE_OF_TIME
    # All that matters here is whether it returns, so every outcome counts as the same.
    with closing(_Rerun(caller, call, observe=lambda _: {})) as rerun:
        verdict = rerun.search(seconds)
    if verdict is None:
        return
    title, newline, rest = str(error).partition("\n")
    if not title.endswith((".", "?")):
        title += "."
    note = f"It returns normally without the junk that the harness put in {_listed(verdict)}."
    error.args = (f"{title} {note}{newline}{rest}",)


def junk_behind_result(caller: Caller, call: Call) -> str | None:
    """For a call that has returned: a sentence on how junk changed its result, if it did."""
    assert call.result is not None
    read_by_test = list(call.result._used)

    def observe(rerun: _Rerun) -> Outcome:
        memory, result = rerun.machine.memory, rerun.result()
        outcome = {name: getattr(result, name) for name in read_by_test}
        for block, image in zip(call.buffers.blocks, call.buffers.images(memory), strict=True):
            outcome[f"what it writes to {block.name}"] = _TooLongToShow(image)
        if not read_by_test and not caller.image.uses_libc:
            # The test must have looked at variables. They do not count otherwise, since a sound
            # routine may well save a register full of junk in one.
            regions = [r for r in memory.regions if r.name == "program" and r.access & WRITE]
            regions += memory.overlapping(HEAP_START, caller.heap.top)
            contents = b"".join(memory.read(r.start, r.end - r.start) for r in regions)
            outcome["what it writes to memory"] = _TooLongToShow(contents)
        return outcome

    with closing(_Rerun(caller, call, observe)) as rerun:
        verdict = rerun.search(call.options.seconds(CALL_SECONDS))
    if verdict is None or verdict.with_junk is None:
        return None
    actual, clean = verdict.with_junk, verdict.without_junk
    part = next(part for part in clean if clean[part] != actual[part])
    if isinstance(clean[part], _TooLongToShow):
        difference = f"{part} is different without it"
    else:
        difference = f"{part} is {_shown(actual[part])} with it, and {_shown(clean[part])} without"
    routine = call.routine
    name = routine if isinstance(routine, str) else caller.image.symbols.name(routine)
    return f"{name} depends on the junk that the harness put in {_listed(verdict)}: {difference}."


class _TooLongToShow(bytes):
    """A part of an outcome that is compared, but left out of the message."""


def _shown(value: Any) -> str:
    if type(value) is int:
        return str(signed(value)) if abs(signed(value)) < 1 << 32 else hex(value)
    text = repr(value)
    return text if len(text) <= MAX_SHOWN else f"{text[: MAX_SHOWN - 3]}..."


def _listed(verdict: _Verdict) -> str:
    return ", and in ".join(piece.description for piece in verdict.culprits)


class _Rerun:
    """A spare process, in which one call is run again and again."""

    def __init__(self, caller: Caller, call: Call, observe: Callable[[_Rerun], Outcome]) -> None:
        """`observe` gives the outcome, each time that the routine has returned."""
        self._caller, self._call, self._observe = caller, call, observe
        readable = [*caller.settings.readable, *caller.settings.writable]
        read_only = caller.settings._replace(readable=readable, writable=(), own_files=())
        self._console = CapturedPipes()
        self._process = Process(caller.image, self._console, read_only)
        assert isinstance(self._process.system, Kernel)
        self._kernel, self.machine = self._process.system, self._process.machine
        self._kernel.heap_end = call.program_break
        self._frame = Frame(self.machine, caller.junk)
        self._run = Run(self._process)
        self._machine_at_entry = call.mark.snapshot()
        self._kernel_at_entry = self._kernel.save()
        self._instructions_taken = 0  # by the last attempt that returned

    def close(self) -> None:
        self._process.close()

    def result(self) -> Result:
        registers = self.machine.registers.tolist()
        return Result(registers, self._frame.vectors.read(), self._call.buffers)

    def search(self, seconds: float) -> _Verdict | None:
        """Find the junk that changes the outcome. Returns None if junk makes no difference, or if
        the call fails even without any."""
        pieces = junk_pieces(self._call, self._frame, self.machine)
        limit = (self._call.options.instructions or ALL_INSTRUCTIONS) + 1
        clean = self._attempt(pieces, Limits(instructions=limit, computing=seconds))
        if clean is None:
            return None
        limits = Limits(instructions=2 * self._instructions_taken + SPARE_INSTRUCTIONS)
        actual = self._attempt([], limits)
        if actual == clean:
            return None
        # Bisect: put back half of a group. If the outcome stays clean, that half is innocent.
        suspects, groups = pieces, [pieces]
        while groups:
            group = groups.pop()
            middle = len(group) // 2
            for half in (group[:middle], group[middle:]):
                others = [piece for piece in suspects if piece not in half]
                if self._attempt(others, limits) == clean:
                    suspects = others
                elif len(half) > 1:
                    groups.append(half)
        return _Verdict(suspects, with_junk=actual, without_junk=clean)

    def _attempt(self, removed: Sequence[JunkPiece], limits: Limits) -> Outcome | None:
        """Run the call without these pieces of junk. Returns None if it fails."""
        machine, call, console = self.machine, self._call, self._console
        machine.restore(self._machine_at_entry)
        self._kernel.restore(self._kernel_at_entry)
        console.take()
        console.input += call.stdin
        console.max_output, console.waits_left = call.options.max_output, MAX_ENDLESS_WAITS
        for piece in removed:
            piece.clear()
        junk_after_python = AFTER_PYTHON_CALLS not in removed
        count_at_entry = machine.count
        try:
            if not self._run_to_return(limits, junk_after_python):
                return None
            if machine.registers[RSP] != call.registers[RSP] + 8:
                return None
            self._instructions_taken = machine.count - count_at_entry
            if call.buffers.first_bad_write(call.buffers.images(machine.memory)):
                return None
            outcome = self._observe(self)
            if self._caller.flushes and call.result:
                self._frame.build_for_ints(FLUSH, ())
                flush_limits = Limits(instructions=ALL_INSTRUCTIONS, computing=CALL_SECONDS)
                self._run_to_return(flush_limits, junk_after_python)
        except Error:
            return None
        if call.result:
            outcome["stdout"], outcome["stderr"] = console.take()
        return outcome

    def _run_to_return(self, limits: Limits, junk_after_python: bool) -> bool:
        """Returns False if the routine crashes or exits, or calls a Python function for which the
        original call has no answer."""
        run, machine, call = self._run, self.machine, self._call
        answers = iter(call.answers or ())
        run.dismiss()
        run.set_limits(limits)
        for stop in run.stops():
            rip = machine.registers[RIP]
            if stop is Stop.SYSCALL and rip == RETURNED:
                return True
            if stop is not Stop.CRASH:
                continue
            if machine.fault.vector != BREAKPOINT:
                return False
            run.dismiss()
            int3_address = rip - 1
            routine = self._caller.routines.get(int3_address)
            if routine and routine.redirect_to_original(machine):
                continue
            answer = next(answers, None)
            if answer is None or answer.address != int3_address:
                return False
            for effect in answer.effects:
                self._kernel.apply(effect)
            return_to_guest(
                machine, self._frame, call.options.abi, answer.result, junk_after_python
            )
        return False
