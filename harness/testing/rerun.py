"""Finds out whether a call went wrong because of the junk that we planted, and which junk.

The call is run again from its first instruction, on a spare machine: once with no junk at all,
and then with part of it back, until the junk that matters is left. These runs have no effect
outside. They cannot write files, and Python routines are not called again: their answers are
reused.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from harness.binary.elf import WRITE, Image
from harness.errors import Error, LimitReached
from harness.linux.kernel import Kernel
from harness.linux.process import Process
from harness.linux.settings import Settings
from harness.machine.faults import BREAKPOINT
from harness.machine.registers import ARITHMETIC_FLAGS, MASK, NAMES, RFLAGS, RIP, RSP, signed
from harness.running.observer import Stop
from harness.running.run import Limits, Run
from harness.testing import vectors
from harness.testing.addresses import CALL_TOP, FLUSH, HEAP_START, RETURNED
from harness.testing.call import Call
from harness.testing.capture import MAX_ENDLESS_WAITS, CapturedPipes
from harness.testing.frame import DEEP_JUNK, LOW_HALF, Frame
from harness.testing.heap import Heap
from harness.testing.junk import Junk
from harness.testing.options import CALL_SECONDS
from harness.testing.replacements import Routines, return_to_guest
from harness.testing.result import Result

#: A call that ran out of time gets this share of it again. A loop that is really endless then
#: costs little more, and one that junk made long ends well within it.
SHARE_OF_TIME = 0.2
SPARE_INSTRUCTIONS = 10_000  # beyond twice those of the run with no junk

#: What can be seen of a call that has returned, by words for each part.
Outcome = dict[str, Any]


class Setting(NamedTuple):
    """What a rerun needs to know of the program."""

    image: Image
    settings: Settings
    junk: Junk
    routines: Routines
    flushes: bool


class Planted(NamedTuple):
    """One piece of junk."""

    words: str
    clear: Callable[[], None]


def junk_behind_failure(setting: Setting, call: Call, error: Error) -> str | None:
    """A sentence for the message of a call that crashed or did not return."""
    seconds = call.options.seconds(CALL_SECONDS)
    if isinstance(error, LimitReached) and not call.options.instructions:
        seconds *= SHARE_OF_TIME
    with closing(_Rerun(setting, call, lambda _: {})) as rerun:
        found = rerun.search(seconds)
    if found is None:
        return None
    return f"It returns normally without the junk that the harness put in {_listed(found[0])}."


def junk_behind_result(setting: Setting, call: Call, heap: Heap) -> str | None:
    """A sentence about a call that returned, if the junk changed what it gave."""
    assert call.result is not None
    used = list(call.result._used)

    def look(rerun: _Rerun) -> Outcome:
        memory, result = rerun.machine.memory, rerun.result()
        outcome = {name: getattr(result, name) for name in used}
        images = call.buffers.images(memory)
        for block, image in zip(call.buffers.blocks, images, strict=True):
            outcome[f"what it writes to {block.name}"] = _Unshown(image)
        if not used and not setting.image.uses_libc:
            # Only now, since a routine may well save a register full of junk in a variable.
            kept = [r for r in memory.regions if r.name == "program" and r.access & WRITE]
            kept += memory.overlapping(HEAP_START, heap.top)
            contents = b"".join(memory.read(r.start, r.end - r.start) for r in kept)
            outcome["what it writes to memory"] = _Unshown(contents)
        return outcome

    with closing(_Rerun(setting, call, look)) as rerun:
        found = rerun.search(call.options.seconds(CALL_SECONDS))
    if found is None:
        return None
    planted, actual, clean = found
    if actual is None:
        return None
    part = next(part for part in clean if clean[part] != actual[part])
    if isinstance(clean[part], _Unshown):
        difference = f"{part} is different without it"
    else:
        difference = f"{part} is {_shown(actual[part])} with it, and {_shown(clean[part])} without"
    name = (
        call.routine if isinstance(call.routine, str) else setting.image.symbols.name(call.routine)
    )
    return f"{name} depends on the junk that the harness put in {_listed(planted)}: {difference}."


class _Unshown(bytes):
    """Too long for a message."""


def _shown(value: Any) -> str:
    if type(value) is int:
        return str(signed(value)) if abs(signed(value)) < 1 << 32 else hex(value)
    text = repr(value)
    return text if len(text) <= 120 else f"{text[:117]}..."


def _listed(planted: Sequence[Planted]) -> str:
    return ", and in ".join(each.words for each in planted)


class _Rerun:
    def __init__(self, setting: Setting, call: Call, look: Callable[[_Rerun], Outcome]) -> None:
        self._setting, self._call, self._look = setting, call, look
        settings = setting.settings
        readable = [*settings.readable, *settings.writable]
        self._console = CapturedPipes()
        self._process = Process(
            setting.image,
            self._console,
            settings._replace(readable=readable, writable=(), own_files=()),
        )
        assert isinstance(self._process.system, Kernel)
        self._kernel, self.machine = self._process.system, self._process.machine
        self._kernel.heap_end = call.program_break
        self._frame, self._run = Frame(self.machine, setting.junk), Run(self._process)
        self._start = call.mark.snapshot(), self._kernel.save()
        self._junk_after_python = True

    def close(self) -> None:
        self._process.close()

    def result(self) -> Result:
        return Result(
            self.machine.registers.tolist(), self._frame.vectors.read(), self._call.buffers
        )

    def search(self, seconds: float) -> tuple[list[Planted], Outcome | None, Outcome] | None:
        """The junk that matters, the outcome with all junk, and the outcome with none."""
        planted = self._planted()
        most = (self._call.options.instructions or 1 << 62) + 1
        clean = self._attempt(planted, Limits(instructions=most, computing=seconds))
        if clean is None:
            return None
        limits = Limits(instructions=2 * self._taken + SPARE_INSTRUCTIONS)
        actual = self._attempt([], limits)
        if actual == clean:
            return None
        cleared, groups = planted, [planted]
        while groups:  # Put back each half of a group, if the outcome then stays clean.
            group = groups.pop()
            for half in (group[: len(group) // 2], group[len(group) // 2 :]):
                rest = [each for each in cleared if each not in half]
                if self._attempt(rest, limits) == clean:
                    cleared = rest
                elif len(half) > 1:
                    groups.append(half)
        return cleared, actual, clean

    def _attempt(self, cleared: Sequence[Planted], limits: Limits) -> Outcome | None:
        """Run the call without this junk. None means that it did not return in good order."""
        machine, call, console = self.machine, self._call, self._console
        machine.restore(self._start[0])
        self._kernel.restore(self._start[1])
        console.take()
        console.input += call.stdin
        console.max_output, console.waits_left = call.options.max_output, MAX_ENDLESS_WAITS
        self._junk_after_python = True
        for each in cleared:
            each.clear()
        first = machine.count
        try:
            if not self._returns(limits) or machine.registers[RSP] != call.registers[RSP] + 8:
                return None
            self._taken = machine.count - first
            if call.buffers.first_bad_write(call.buffers.images(machine.memory)):
                return None
            outcome = self._look(self)
            if self._setting.flushes and call.result:
                self._frame.build_simple(FLUSH, ())
                self._returns(Limits(instructions=1 << 62, computing=CALL_SECONDS))
        except Error:
            return None
        printed = dict(zip(("stdout", "stderr"), console.take(), strict=True))
        return outcome | printed if call.result else outcome

    def _returns(self, limits: Limits) -> bool:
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
            routine = self._setting.routines.get(rip - 1)
            if routine and routine.pass_on(machine):
                continue
            answer = next(answers, None)
            if answer is None or answer.address != rip - 1:
                return False
            for effect in answer.effects:
                self._kernel.apply(effect)
            junk = self._junk_after_python
            return_to_guest(machine, self._frame, call.options.abi, answer.result, junk)
        return False

    # The junk that the call began with

    def _planted(self) -> list[Planted]:
        call, rsp = self._call, self._call.registers[RSP]
        general = (index for index in range(16) if index != RSP)
        planted = [each for index in general if (each := self._in_general_register(index))]
        flags = ARITHMETIC_FLAGS & ~call.placement.given_bits.get(RFLAGS, 0)
        planted.append(Planted("the flags", self._setter(RFLAGS, call.registers[RFLAGS] & ~flags)))
        planted += [each for number in range(16) if (each := self._in_vector_register(number))]
        below = self._storer(CALL_TOP - DEEP_JUNK, bytes(rsp - (CALL_TOP - DEEP_JUNK)))
        planted.append(Planted("the stack below rsp, which it reads before writing", below))
        if home := call.options.abi.home_space:
            planted.append(Planted("the home space", self._storer(rsp + 8, bytes(home))))
        for offset in call.placement.narrow_slots:
            negative = call.placement.stack[offset + 3] >> 7
            upper = self._storer(rsp + 8 + home + offset + 4, (b"\xff" if negative else b"\0") * 4)
            words = f"the upper half of the 32-bit argument at [rsp+{8 + home + offset}]"
            planted.append(Planted(words, upper))
        if call.answers:
            words = "the scratch registers after a call of a Python function"
            planted.append(Planted(words, lambda: setattr(self, "_junk_after_python", False)))
        return planted

    def _in_general_register(self, index: int) -> Planted | None:
        value, name = self._call.registers[index], NAMES[index]
        given = self._call.placement.given_bits.get(index)
        if given == LOW_HALF:
            extended = (
                value & given if index in self._call.placement.unsigned else signed(value, 32)
            )
            words = f"the upper half of {name}, whose argument has only 32 bits"
            return Planted(words, self._setter(index, extended & MASK))
        if given:
            words = f"the part of {name} that the call did not set"
            return Planted(words, self._setter(index, value & given))
        if value == self._frame.junk[index]:
            return Planted(f"{name}, which holds no argument", self._setter(index, 0))
        return None

    def _in_vector_register(self, number: int) -> Planted | None:
        given = self._call.placement.vectors.get(number, b"")

        def clear() -> None:
            self._frame.vectors.set({number: given.ljust(vectors.SIZE, b"\0")})

        if given:
            words = f"xmm{number} above its {len(given)}-byte argument"
            return Planted(words, clear) if len(given) < vectors.SIZE else None
        return Planted(f"xmm{number} (ymm{number}), which holds no argument", clear)

    def _setter(self, index: int, value: int) -> Callable[[], None]:
        return lambda: self.machine.registers.__setitem__(index, value)

    def _storer(self, address: int, data: bytes) -> Callable[[], None]:
        return lambda: self.machine.memory.store(address, data)
