"""The code of one block's copy, while it is being written.

Replacements (`machine/isa`) and instruments (`instrument.py`) add to it through `Code`. For each
stretch of the copy, a *site* records how to get from there back to the program's own state, so a
fault, a pause or a call to Python shows the original rip, registers and flags. Two rules make
that work:

- Use no register, flag or byte of stack for your own ends without `borrow`.
- Do all that may fault before you change anything that the program can see.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from harness.machine import private
from harness.machine.faults import GuestFault
from harness.machine.instruction import Instruction
from harness.machine.operands import MemoryOperand, register
from harness.machine.rewrite.assembler import Reference, assemble, resolve
from harness.machine.rewrite.sites import COMBINED, DURING, ENTERING, Handler, Loan, Site

LINK = private.scratch(8)  # where the running routine returns to
TARGET = private.scratch(8)  # where the current `ret`, or indirect jump or call, goes
_SPARE_RAX = private.scratch(8)
_FLAGS = private.scratch(8)
_MOST_BORROWED = 48
_BORROWED = private.scratch(16 * _MOST_BORROWED)
_KEPT = private.scratch(16 * 16)
_GENERAL = ("rsi", "rdi", "r8", "r9", "r10", "rbx", "r12", "r13", "r14", "r15", "rdx", "rcx", "rax")
_VECTOR = tuple(f"xmm{number}" for number in range(15, -1, -1))
_SYSCALL = b"\x0f\x05"


class Code:
    def __init__(self, instructions: tuple[Instruction, ...], modes: frozenset[str]) -> None:
        self.instructions = instructions
        self.modes = modes  # see `Machine.set_mode`
        self.bytes = bytearray()
        self.sites: dict[int, Site] = {}  # by offset
        self.traps: dict[int, tuple[Handler, Site]] = {}  # by the offset just past each
        self.alarms: dict[int, int] = {}  # for a trap that is a faulting access: start to end
        self.entries: set[int] = set()  # offsets at which Unicorn may begin a block
        self.calls: list[tuple[int, str]] = []  # the offset past each, and its routine
        self.loans: tuple[Loan, ...] = ()
        self.position, self.phase = 0, ENTERING
        #: The instruction that is being written. Its operands are valid in the copy, so none is
        #: relative to rip: a far address is in a borrowed register.
        self.instruction = instructions[0]
        self.is_repeat = False  # whether this is the second round of a block that loops
        self.wants_repeat = False  # set it to get a second round even if nothing is kept
        self.may_combine = False  # whether nothing needs the state between its instructions
        self.combined: range = range(0)  # the positions that `combine` has last written
        self._kept: dict[object, Loan] = {}
        self._labels: dict[str, int] = {}
        self._waiting: list[Reference] = []

    def original(self) -> None:
        """Add the instruction itself."""
        self.bytes += self.instruction.code

    def emit(self, text: str) -> None:
        """Add instructions. A jump goes to its label in this same text, or else to the next
        label of that name. To jump back into an earlier text, use `label`."""
        code, labels, unresolved, entries = assemble(text)
        start = len(self.bytes)
        self.bytes += code
        if entries:
            self.entries.update(start + offset for offset in entries)
            for reference in [each for each in self._waiting if each.label in labels]:
                self._waiting.remove(reference)
                resolve(self.bytes, reference, start + labels[reference.label])
        for end, size, label in unresolved:
            if label in self._labels:
                resolve(self.bytes, Reference(start + end, size, label), self._labels[label])
            else:
                self._waiting.append(Reference(start + end, size, label))

    def label(self) -> str:
        """A new label for this place."""
        name = f".{len(self._labels)}"
        self._labels[name] = len(self.bytes)
        return name

    def mark(self, phase: int, is_boundary: bool = False) -> None:
        """Begin a site."""
        offset, self.phase = len(self.bytes), phase
        earlier = self.sites.get(offset)
        is_boundary = is_boundary or (earlier is not None and earlier.is_boundary)
        self.sites[offset] = Site(self.position, phase, self.loans, is_boundary)

    def finish(self) -> None:
        assert not self._waiting, f"no label {self._waiting[0].label} in {self.instruction}"

    # Registers

    def unused(self, kind: str = "general") -> str:
        """A "general" or "vector" register that is neither on loan nor used by the instruction."""
        taken = self.instruction.uses | {loan.register for loan in self.loans}
        choices = _GENERAL if kind == "general" else _VECTOR
        return next(name for name in choices if name not in taken)

    @contextmanager
    def borrow(self, *names: str) -> Iterator[list[str]]:
        """Save these registers, and restore them at the end of the `with` block, which must be
        reached. A name is a 64-bit register, an xmm register or "flags" (the arithmetic ones);
        "general" and "vector" choose an unused one. Gives the names. The values stay in the
        registers until your code changes them."""
        loans = []
        for name in names:
            assert len(self.loans) < _MOST_BORROWED
            chosen = self.unused(name) if name in ("general", "vector") else name
            free = (slot for slot in range(_BORROWED, _KEPT, 16) if self._is_free(slot))
            loans.append(Loan(chosen, next(free)))
            self.take(loans[-1])
        yield [loan.register for loan in loans]
        for loan in reversed(loans):
            self.give_back(loan)

    @contextmanager
    def borrow_flags(self) -> Iterator[None]:
        """As `borrow("flags")`, but quicker: rax must be on loan already, and its value is lost at
        both ends of the `with` block."""
        loan = Loan("flags", _FLAGS)
        assert loan not in self.loans
        self.emit(_save_flags(_FLAGS))
        self.loans += (loan,)
        self.mark(self.phase)
        yield
        self.emit(_restore_flags(_FLAGS))
        self.loans = tuple(each for each in self.loans if each != loan)
        self.mark(self.phase)

    def _is_free(self, slot: int) -> bool:
        return all(loan.slot != slot for loan in self.loans)

    def saved(self, name: str) -> int:
        """The address of the saved value of a borrowed register, to read, or to put a result in."""
        return next(loan.slot for loan in reversed(self.loans) if loan.register == name)

    def take(self, loan: Loan, load: bool = True) -> None:
        name, slot, home = loan
        if name == "flags":
            self.emit(_without_rax(_save_flags(slot)))
        else:
            self.emit(f"{_move(name)} [{slot}], {name}")
        # Until it is loaded, the register does not stand in for its home.
        self.loans += (Loan(name, slot),)
        self.mark(self.phase)
        if home:
            if load:
                self.emit(f"{_move(name)} {name}, [{home}]")
            self.loans = (*self.loans[:-1], loan)
            self.mark(self.phase)

    def give_back(self, loan: Loan) -> None:
        name, slot, home = loan
        if home:
            self.emit(f"{_move(name)} [{home}], {name}")
        if name == "flags":
            self.emit(_without_rax(_restore_flags(slot)))
        else:
            self.emit(f"{_move(name)} {name}, [{slot}]")
        self.loans = tuple(each for each in self.loans if each != loan)
        self.mark(self.phase)

    def keep(self, key: object, load: bool = True) -> str | None:
        """An xmm register that the block does not use, for the rest of the block and for every
        round if the block is a loop. None if all are taken. The same key gives the same register.

        A key that is an int is the address of 16 private bytes. The register then stands in for
        them: it is loaded now, and written back at `release`, at a fault and for Python. Without
        `load`, fill it before anything can fault. Call this on no conditional path.
        """
        if key not in self._kept:
            taken = {loan.register for loan in self.loans}
            taken.update(*(each.uses for each in self.instructions))
            name = next((name for name in _VECTOR if name not in taken), None)
            if name is None:
                return None
            slot = _KEPT + 16 * register(name).number
            self._kept[key] = Loan(name, slot, key if isinstance(key, int) else 0)
            self.take(self._kept[key], load)
        return self._kept[key].register

    def kept(self, key: object) -> str | None:
        """The register that `keep` has given for this key, if it has."""
        return self._kept[key].register if key in self._kept else None

    def release(self, *keys: object) -> None:
        """Give back these kept registers, or all. Do so before using their memory directly."""
        for key in keys or list(self._kept):
            if key in self._kept:
                self.give_back(self._kept.pop(key))

    @contextmanager
    def aside(self) -> Iterator[None]:
        """For code that leaves the copy: what it gives back is still on loan after it."""
        loans, kept = self.loans, dict(self._kept)
        yield
        self.loans, self._kept = loans, kept
        self.mark(self.phase)

    def load_address(self, target: str, operand: MemoryOperand) -> None:
        """Put an operand's address, with the base of fs or gs, in a borrowed register. Its
        registers must still hold the program's values. No flag changes."""
        plain = operand._replace(segment="", size=0)
        if not (plain.base or plain.scaled):
            self.emit(f"mov {target}, {plain.displacement}")
        elif plain.scaled and plain.scaled.size == 1:  # as in `xlat`
            with self.borrow(self._other_than(target)) as (index,):
                self.emit(f"movzx {index}, al\nlea {target}, [rbx + {index}]")
        else:
            self.emit(f"lea {target}, {plain}")
        if operand.segment:
            with self.borrow(self._other_than(target)) as (base,):
                self.emit(f"rd{operand.segment}base {base}\nlea {target}, [{target} + {base}]")

    @staticmethod
    def _other_than(name: str) -> str:
        return "rdi" if name == "rsi" else "rsi"

    # Leaving the straight path

    def call(self, routine: str) -> None:
        """Run this text, which is assembled only once in each machine. It ends with `ret`, may
        use the registers that you have borrowed, and has no stack, so it calls nothing."""
        self.emit(f"mov qword [{LINK}], {private.CODE}\ndb 0xe9, 0, 0, 0, 0")
        self.calls.append((len(self.bytes), routine))
        self.entries.add(len(self.bytes))
        self.bytes.append(0x90)  # so that the place of return lies in this same site

    def python(self, handler: Handler) -> None:
        """Stop, call the handler, and go on. That takes some microseconds."""
        self.bytes += _SYSCALL
        self.traps[len(self.bytes)] = handler, Site(self.position, self.phase, self.loans)

    def python_if_faults(self, access: str, handler: Handler) -> None:
        """Add one instruction that uses private memory. If that memory is missing, call the
        handler instead, and go on. This is the cheapest check: it needs no jump and no flag.
        Any further instructions in `access` run only if the first has not faulted."""
        start = len(self.bytes)
        self.emit(access)
        self.alarms[start] = len(self.bytes)
        self.traps[len(self.bytes)] = handler, Site(self.position, self.phase, self.loans)

    def python_unless_zero(self, name: str, handler: Handler) -> None:
        """Call the handler unless this 64-bit register is 0. Its value must be less than
        `private.ALARM_RANGE`. No register and no flag changes."""
        self.python_if_faults(f"mov byte [{name} + {private.ALARM}], 0", handler)

    @contextmanager
    def python_instead_unless_zero(self, name: str, handler: Handler) -> Iterator[None]:
        """As `python_unless_zero`, but after the handler, the code of the `with` block is skipped.
        That code must give back whatever it borrows."""
        start, site = len(self.bytes), Site(self.position, self.phase, self.loans)
        self.emit(f"mov byte [{name} + {private.ALARM}], 0")
        yield
        self.alarms[start] = len(self.bytes)
        self.traps[len(self.bytes)] = handler, site

    def python_if_negative(self, name: str, handler: Handler, otherwise: str = "") -> None:
        """Call the handler if this 64-bit register is negative, and else run `otherwise`. Its
        value must lie between -2**62 and 4,095, and is lost. No flag changes.

        The countdown is the lowest memory in the upper half of the address space."""
        load = f"movzx {name}, byte [{name} + {private.COUNTDOWN}]"
        self.python_if_faults(f"{load}\n{otherwise}", handler)

    @contextmanager
    def combine(self, count: int, spare: str) -> Iterator[None]:
        """Write this instruction and the next ones, `count` in all, as one stretch in any order.
        It needs `may_combine`, and nothing in the stretch may fault. `spare` is a
        borrowed general register, which is changed at the end."""
        self.combined = range(self.position, self.position + count)
        self.mark(COMBINED)
        yield
        self.mark(DURING)
        self.emit(f"mov {spare}, [{private.PAUSE_WAITING}]")
        self.python_unless_zero(spare, _take_waiting_pause)

    def fault(self, vector: int, guard: str = "", at: MemoryOperand | None = None) -> None:
        """Make the instruction fault, with the address of an operand if one is given."""
        written, rewritten = self.instructions[self.position].memory, self.instruction.memory
        if at and written and rewritten and at.base == rewritten.base != written.base:
            at = written.part(at.displacement, at.size)  # The handler sees no borrowed register.

        def raise_fault(machine: Any, _instruction: Instruction) -> None:
            raise GuestFault(vector, machine.address_of(at) if at else 0, guard)

        self.python(raise_fault)


def _take_waiting_pause(machine: Any, _instruction: Instruction) -> None:
    """Any call to Python lets an overdue pause happen, so there is nothing else to do."""
    machine.private(private.PAUSE_WAITING, 8)[:] = bytes(8)


def _move(name: str) -> str:
    return "movdqu" if name[0] == "x" else "mov"


def _save_flags(slot: int) -> str:
    return f"lahf\nseto al\nmov [{slot}], ax"


def _restore_flags(slot: int) -> str:
    """The `add` overflows only if al is 1, and `sahf` sets the other flags."""
    return f"mov ax, [{slot}]\nadd al, 0x7f\nsahf"


def _without_rax(text: str) -> str:
    return f"mov [{_SPARE_RAX}], rax\n{text}\nmov rax, [{_SPARE_RAX}]"
