"""What all of strict mode's checks share: the program, the private memory, and how to report."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import partial
from itertools import islice
from typing import NamedTuple

from harness import errors
from harness.binary.elf import Image
from harness.machine.conventions import SYSTEM_V
from harness.machine.cpu import Machine
from harness.machine.instruction import Instruction
from harness.machine.registers import RSP
from harness.machine.rewrite.sites import Handler
from harness.observe.strict.cells import Cells
from harness.observe.strict.frames import FROM_USER, Frame, Frames
from harness.observe.strict.shadow import Shadow
from harness.running.run import Run

SHOWN_CALLERS = 8


class Author(Enum):
    """Who wrote a piece of code, which decides how much of it is checked."""

    ASSEMBLY = auto()  # the user, by hand: everything is checked
    COMPILER = auto()  # from the user's C: only its use of heap blocks and buffers
    LIBRARY = auto()  # nothing; it is only followed


class Finding(NamedTuple):
    """A check that has failed."""

    kind: type[errors.Error]
    what: str  # in words that follow the routine's name
    advice: str = ""  # a last paragraph


class Context:
    """One run's state. A machine never frees private memory, so the run keeps this from one use of
    strict mode to the next."""

    def __init__(self, run: Run) -> None:
        self.run, self.machine, self.image = run, run.machine, run.image
        self.cells = Cells(run.machine)
        self.frames = Frames(run.machine, self.cells)
        self.shadow = Shadow(run.machine)
        #: The checks, by their classes.
        self.parts: dict[type, object] = {}
        _contexts[run.machine] = weakref.ref(self)
        self.convention = SYSTEM_V
        #: Whether the user's routines are held to the convention when they call one another.
        self.holds_convention = True
        #: Whether rsp has ever been outside the stack that the kernel made.
        self.has_own_stack = False
        self._may_hide_compiled_code = _may_hide_compiled_code(run.image)
        self._reported: set[str] = set()  # the findings at `_moment`, a count of instructions
        self._moment = -1

    @property
    def compared_registers(self) -> Sequence[int]:
        """The general registers that must be the same after a call as before it."""
        return self.convention.callee_saved if self.holds_convention else ()

    @property
    def compared_vectors(self) -> Sequence[str]:
        return self.convention.saved_vectors if self.holds_convention else ()

    @property
    def has_red_zone(self) -> bool:
        """Whether the user's routines may keep data just below rsp."""
        return self.convention.red_zone > 0 or not self.holds_convention

    def author(self, address: int) -> Author:
        if self.image.is_library(address):
            return Author.LIBRARY
        if self.image.is_compiled(address) or self._looks_compiled(address):
            return Author.COMPILER
        return Author.ASSEMBLY

    def _looks_compiled(self, address: int) -> bool:
        """For code with no source line: a compiler gives each routine a size."""
        if not self._may_hide_compiled_code or self.image.lines.at(address):
            return False
        symbol = self.image.symbols.around(address)
        return symbol is None or (symbol.declared and symbol.size > 0)

    def handler(self, method: Callable[..., None], *arguments: object) -> Handler:
        """What a copy calls to run a method of one of the `parts`, with these arguments first.

        Copies are kept for later machines, so the handler holds nothing of this one.
        """
        part = method.__self__  # type: ignore[attr-defined]
        return partial(_call_part, type(part), method.__name__, arguments)

    def forget_reports(self) -> None:
        self._moment = -1

    def report(
        self,
        kind: type[errors.Error],
        address: int,
        what: str,
        *,
        left: Frame | None = None,
        advice: str = "",
    ) -> bool:
        """Report a finding at an instruction, and halt. `what` follows the name of the routine: the
        one that is running, or the one whose frame a return has just `left`.

        Returns False if this same finding has just been reported: the user has chosen to go on.
        """
        if self._moment != self.machine.count:
            self._moment, self._reported = self.machine.count, set()
        if what in self._reported:
            return False
        self._reported.add(what)
        rsp = self.machine.registers[RSP]
        # Leave out calls that are over, and the one that is being reported.
        frames = (each for each in self.frames if each.slot >= rsp and each.site != address)
        outer = list(islice(frames, 4 * SHOWN_CALLERS))
        if left:
            subject, outer = left.entry, [left, *(each for each in outer if each != left)]
        else:
            subject = self._routine(address, outer[0].entry if outer else self.image.entry)
        sites = [each.site for each in outer if each.flags & FROM_USER]
        lines = [f"{self.image.symbols.name(subject)} {what}.", "", *_source(self.image, address)]
        lines += [f"  called from {self.image.place(site)}" for site in sites[:SHOWN_CALLERS]]
        if advice:
            lines += ["", advice]
        self.run.report(kind("\n".join(lines)), address)
        self.machine.halt()
        return True

    def report_finding(self, finding: Finding, address: int) -> bool:
        return self.report(finding.kind, address, finding.what, advice=finding.advice)

    def _routine(self, address: int, called: int) -> int:
        """The routine that an instruction is in. A plain label may be only a part of one."""
        symbol = self.image.symbols.around(address)
        return symbol.address if symbol and symbol.declared else called


_contexts: weakref.WeakKeyDictionary[Machine, weakref.ref[Context]] = weakref.WeakKeyDictionary()


def _call_part(
    kind: type, name: str, arguments: tuple[object, ...], machine: Machine, at: Instruction
) -> None:
    context = _contexts[machine]()
    assert context is not None
    getattr(context.parts[kind], name)(*arguments, machine, at)


def _may_hide_compiled_code(image: Image) -> bool:
    """Whether a file that was built elsewhere uses the C library, or names a compiler."""
    if image.facts:
        return False
    notes = b"".join(image.contents(each) for each in image.sections if each.name == ".comment")
    return image.uses_libc or b"GCC" in notes or b"clang" in notes


def _source(image: Image, address: int) -> list[str]:
    line, place = image.lines.at(address), f"  at {image.place(address)}"
    return [place, f"    {line.text}"] if line and line.text else [place]
