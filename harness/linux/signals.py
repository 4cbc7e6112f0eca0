"""Signals: actions, masks, and the frame that a handler gets."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING, NamedTuple

from harness.linux.calls import Blocking
from harness.linux.numbers import SIGNALS, Errno
from harness.linux.start import PROCESS_ID, USER_ID
from harness.machine.faults import PAGE_FAULT
from harness.machine.isa.floating import image
from harness.machine.memory import USER_END, BadAddress, Memory
from harness.machine.registers import (
    DIRECTION_FLAG,
    MASK,
    NAMES,
    RAX,
    RDI,
    RDX,
    RFLAGS,
    RIP,
    RSI,
    RSP,
    TRAP_FLAG,
    USER_CODE,
    USER_DATA,
    USER_FLAGS,
)

if TYPE_CHECKING:
    from harness.linux.services import Services

LAST_SIGNAL, FIRST_QUEUED, MAX_QUEUED = 64, 32, 1024
SIG_DFL, SIG_IGN = 0, 1
SA_RESTORER, SA_ONSTACK, SA_RESTART = 0x0400_0000, 0x0800_0000, 0x1000_0000
SA_NODEFER, SA_RESETHAND = 0x4000_0000, 0x8000_0000
SS_ONSTACK, SS_DISABLE = 1, 2
SI_KERNEL = 0x80
RED_ZONE = 128


def bit(number: int) -> int:
    return 1 << number - 1


def _bits(*names: str) -> int:
    return sum(bit(SIGNALS[name]) for name in names)


UNBLOCKABLE = _bits("KILL", "STOP")
_HARMLESS = _bits("CHLD", "CONT", "URG", "WINCH")
_STOPPING = _bits("STOP", "TSTP", "TTIN", "TTOU")

# struct rt_sigframe: the return address, a ucontext, a siginfo.
_ORDER = [NAMES.index(name) for name in NAMES[8:16]] + [
    NAMES.index(name)
    for name in "rdi rsi rbp rbx rdx rax rcx rsp rip rflags".split()  # noqa: SIM905
]
_UCONTEXT = struct.Struct("<QQQI4xQ18QH4xHQQQQQ64xQ")
_SIGINFO = struct.Struct("<iii4xQQ96x")
_UC_FLAGS = 7  # UC_FP_XSTATE | UC_SIGCONTEXT_SS | UC_STRICT_RESTORE_SS

# The floating-point state is an XSAVE image, between two marks that say how much there is of it.
_END_MARK = b"EXPF"
_FLOATS_SIZE = image.SIZE + len(_END_MARK)
_DESCRIPTION_AT, _X87_SSE_AVX = 464, 7
_DESCRIPTION = struct.pack("<4sIQI", b"SXPF", _FLOATS_SIZE, _X87_SSE_AVX, image.SIZE)


class Action(NamedTuple):
    handler: int = SIG_DFL
    flags: int = 0
    restorer: int = 0
    mask: int = 0


class Signal(NamedTuple):
    number: int
    code: int = 0  # si_code
    detail: int = USER_ID << 32 | PROCESS_ID  # si_addr, or the sender
    vector: int = 0
    value: int = 0  # of sigqueue
    error_code: int = 0  # of a fault

    @classmethod
    def named(cls, name: str, *rest: int) -> Signal:
        return cls(SIGNALS[name], *rest)

    def info(self) -> bytes:
        return _SIGINFO.pack(self.number, 0, self.code, self.detail, self.value)


class Signals:
    def __init__(self, kernel: Services) -> None:
        self._kernel = kernel
        self.actions: dict[int, Action] = {}
        self.blocked = 0
        self.pending: list[Signal] = []
        self.stack = (0, 0)  # of sigaltstack: start and size
        self.suspended_mask: int | None = None  # to put back, after ppoll and its like
        self.stopped = False

    def action(self, number: int) -> Action:
        return self.actions.get(number, Action())

    def set_action(self, number: int, action: Action) -> Action:
        """Returns the one before."""
        previous, self.actions[number] = self.action(number), action
        if self.ignores(number):
            self.pending = [signal for signal in self.pending if signal.number != number]
        return previous

    def ignores(self, number: int) -> bool:
        handler = self.action(number).handler
        return handler == SIG_IGN or (handler == SIG_DFL and bool(bit(number) & _HARMLESS))

    def send(self, signal: Signal) -> None:
        number = signal.number
        if number in (SIGNALS["CONT"], SIGNALS["KILL"]):
            self.stopped = False
            self.pending = [other for other in self.pending if not bit(other.number) & _STOPPING]
        if self.ignores(number) and not self.blocked & bit(number):
            return
        queued = sum(other.number == number for other in self.pending)
        if queued < (MAX_QUEUED if number >= FIRST_QUEUED else 1):
            self.pending.append(signal)
            self.pending.sort(key=lambda signal: signal.number)

    def force(self, signal: Signal) -> None:
        """A fault's signal can be caught, but not blocked or ignored."""
        if self.blocked & bit(signal.number) or self.ignores(signal.number):
            self._kernel.exit(128 + signal.number, signal.number)
        else:
            self.pending.insert(0, signal)

    def next_caught(self) -> Signal | None:
        """Carry out default actions, up to the first signal that has a handler."""
        for signal in list(self.pending):
            number = signal.number
            if self.stopped or self._kernel.finished:
                break
            if self.blocked & bit(number):
                continue
            if self.action(number).handler > SIG_IGN:
                return signal
            self.pending.remove(signal)
            if self.ignores(number):
                continue
            if bit(number) & _STOPPING:
                self.stopped = True
                self._kernel.console.suspend()
            else:
                self._kernel.exit(128 + number, number)
        return None

    def deliver(self) -> None:
        while signal := self.next_caught():
            self.pending.remove(signal)
            try:
                self._enter_handler(signal)
            except BadAddress:
                restorer = self.action(signal.number).flags & SA_RESTORER
                why = "its stack has no room" if restorer else "it was set without SA_RESTORER"
                self._kernel.note(f"the handler of signal {signal.number} cannot run: {why}")
                if signal.number == SIGNALS["SEGV"]:
                    self.actions[signal.number] = Action()
                self.force(Signal.named("SEGV", SI_KERNEL, 0))

    def masked(self, call: Blocking, address: int, size: int) -> Blocking:
        """Make the call under another mask, which a handler that interrupts it also starts from."""
        if not address:
            return (yield from call)
        if size != 8:
            raise Errno("EINVAL")
        mask = self._kernel.memory.word(address) & ~UNBLOCKABLE
        self.suspended_mask, self.blocked = self.blocked, mask
        try:
            result = yield from call
        except (Errno, BadAddress):
            self.blocked, self.suspended_mask = self.suspended_mask, None
            raise
        self.blocked, self.suspended_mask = self.suspended_mask, None
        return result

    def stack_flags(self) -> int:
        start, size = self.stack
        inside = start < self._kernel.machine.registers[RSP] <= start + size
        return SS_ONSTACK if inside else 0 if size else SS_DISABLE

    def _enter_handler(self, signal: Signal) -> None:
        kernel, action = self._kernel, self.actions[signal.number]
        machine, registers = kernel.machine, kernel.machine.registers
        if not action.flags & SA_RESTORER:
            raise BadAddress(0)
        switch = action.flags & SA_ONSTACK and not self.stack_flags()
        top = sum(self.stack) if switch else registers[RSP] - RED_ZONE
        floats = top - _FLOATS_SIZE & -64
        frame = (floats - 8 - _UCONTEXT.size - _SIGINFO.size & -16) - 8
        if frame < 0 or top > USER_END:
            raise BadAddress(top)
        mask = self.blocked if self.suspended_mask is None else self.suspended_mask
        context = _UCONTEXT.pack(
            *(_UC_FLAGS, 0, self.stack[0], self.stack_flags(), self.stack[1]),
            *(registers[index] for index in _ORDER),
            *(USER_CODE, USER_DATA, signal.error_code, signal.vector, mask),
            *(signal.detail if signal.vector == PAGE_FAULT else 0, floats, mask),
        )
        machine.memory.write(floats, _described(machine.floating.save()))
        machine.memory.write(frame, action.restorer.to_bytes(8, "little") + context + signal.info())
        kernel.perform("fpu", image.INITIAL)
        registers[RDI], registers[RSI] = signal.number, frame + 8 + _UCONTEXT.size
        registers[RDX], registers[RAX] = frame + 8, 0
        registers[RSP], registers[RIP] = frame, action.handler
        registers[RFLAGS] &= ~(DIRECTION_FLAG | TRAP_FLAG)
        self.suspended_mask = None
        self.blocked |= action.mask | (0 if action.flags & SA_NODEFER else bit(signal.number))
        self.blocked &= MASK & ~UNBLOCKABLE
        if action.flags & SA_RESETHAND:
            self.actions[signal.number] = action._replace(handler=SIG_DFL)

    def leave_handler(self) -> None:
        machine, registers = self._kernel.machine, self._kernel.machine.registers
        fields = _UCONTEXT.unpack(machine.memory.read(registers[RSP], _UCONTEXT.size))
        *_, floats, mask = fields
        self._kernel.perform("fpu", _read_floats(machine.memory, floats))
        fixed = registers[RFLAGS] & ~USER_FLAGS
        for index, value in zip(_ORDER, fields[5:], strict=False):
            registers[index] = value
        registers[RFLAGS] = fixed | registers[RFLAGS] & USER_FLAGS
        self.blocked = mask & ~UNBLOCKABLE


def _described(saved: bytes) -> bytes:
    rest = saved[_DESCRIPTION_AT + len(_DESCRIPTION) :]
    return saved[:_DESCRIPTION_AT] + _DESCRIPTION + rest + _END_MARK


def _read_floats(memory: Memory, address: int) -> bytes:
    """A frame that a program has built itself may have no state here, or only FXSAVE's."""
    if not address:
        return image.INITIAL
    is_extended = memory.read(address + _DESCRIPTION_AT, len(_DESCRIPTION)) == _DESCRIPTION
    return memory.read(address, image.SIZE if is_extended else image.LEGACY_SIZE)
