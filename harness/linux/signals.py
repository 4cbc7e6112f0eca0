"""The process's signals: their actions, which are blocked and pending, and their delivery."""

import struct
from typing import NamedTuple, Self

from harness.linux.calls import Blocking
from harness.linux.numbers import SIGNALS, Errno, status_after_signal
from harness.linux.services import Services
from harness.linux.start import PROCESS_ID, USER_ID
from harness.machine.memory import BadAddress
from harness.machine.registers import (
    DIRECTION_FLAG,
    MASK,
    RAX,
    RDI,
    RDX,
    RFLAGS,
    RIP,
    RSI,
    RSP,
    TRAP_FLAG,
)

LAST_SIGNAL = 64
FIRST_REAL_TIME = 32  # From here on, a signal that is sent many times arrives many times.
MAX_QUEUED = 1024
SIGSET_SIZE = 8
SIG_DFL, SIG_IGN = 0, 1
SA_RESTORER, SA_ONSTACK, SA_RESTART = 0x0400_0000, 0x0800_0000, 0x1000_0000
SA_NODEFER, SA_RESETHAND = 0x4000_0000, 0x8000_0000
SS_ONSTACK, SS_DISABLE = 1, 2
SI_USER, SI_KERNEL = 0, 0x80
RED_ZONE = 128

_SIGINFO = struct.Struct("<iii4xQQ96x")  # si_signo, si_errno, si_code, the detail, si_value
_SENT_BY_ITSELF = USER_ID << 32 | PROCESS_ID  # si_uid and si_pid


def signal_bit(number: int) -> int:
    """A signal's bit in a set of signals."""
    return 1 << (number - 1)


def _signal_set(*names: str) -> int:
    return sum(signal_bit(SIGNALS[name]) for name in names)


UNBLOCKABLE = _signal_set("KILL", "STOP")
_IGNORED_BY_DEFAULT = _signal_set("CHLD", "CONT", "URG", "WINCH")
_STOP_BY_DEFAULT = _signal_set("STOP", "TSTP", "TTIN", "TTOU")


class Action(NamedTuple):
    """The kernel's `struct sigaction`."""

    handler: int = SIG_DFL
    flags: int = 0
    restorer: int = 0
    mask: int = 0


class Signal(NamedTuple):
    """One signal that has been sent, with what its handler will be told about it."""

    number: int
    code: int = SI_USER  # si_code
    detail: int = _SENT_BY_ITSELF  # who sent it or, for a fault, si_addr
    vector: int = 0  # the CPU's exception, for a fault
    value: int = 0  # given to sigqueue
    error_code: int = 0  # of a page fault

    @classmethod
    def named(cls, name: str) -> Self:
        return cls(SIGNALS[name])

    @classmethod
    def from_kernel(cls, name: str, vector: int = 0) -> Self:
        """A signal that has no sender and no address."""
        return cls(SIGNALS[name], SI_KERNEL, detail=0, vector=vector)

    def siginfo(self) -> bytes:
        return _SIGINFO.pack(self.number, 0, self.code, self.detail, self.value)


class Signals:
    """The signal state of the process. A set of signals is a number, with `signal_bit` for each."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self.actions: dict[int, Action] = {}
        self.blocked = 0
        self.pending: list[Signal] = []  # in the order of delivery
        self.stack_start = self.stack_size = 0  # of the stack that `sigaltstack` gave
        self.stopped = False  # by SIGSTOP or the like, until SIGCONT
        self._mask_to_restore: int | None = None  # during `with_mask`

    def action(self, number: int) -> Action:
        return self.actions.get(number, Action())

    def set_action(self, number: int, action: Action) -> Action:
        """Returns the previous action."""
        previous = self.action(number)
        self.actions[number] = action
        if self.ignores(number):
            self.pending = [signal for signal in self.pending if signal.number != number]
        return previous

    def ignores(self, number: int) -> bool:
        handler = self.action(number).handler
        if handler == SIG_DFL:
            return bool(signal_bit(number) & _IGNORED_BY_DEFAULT)
        return handler == SIG_IGN

    def blocks(self, number: int) -> bool:
        return bool(self.blocked & signal_bit(number))

    def send(self, signal: Signal) -> None:
        number = signal.number
        if number in (SIGNALS["CONT"], SIGNALS["KILL"]):
            self.stopped = False
            self.pending = [
                other for other in self.pending if not signal_bit(other.number) & _STOP_BY_DEFAULT
            ]
        if self.ignores(number) and not self.blocks(number):
            return
        already_pending = sum(other.number == number for other in self.pending)
        if already_pending < (MAX_QUEUED if number >= FIRST_REAL_TIME else 1):
            self.pending.append(signal)
            self.pending.sort(key=lambda signal: signal.number)

    def force(self, signal: Signal) -> None:
        """Send the signal for a fault. If it is blocked or ignored, it kills the process."""
        if self.blocks(signal.number) or self.ignores(signal.number):
            self._kill(signal.number)
        else:
            self.pending.insert(0, signal)

    def _kill(self, number: int) -> None:
        self._services.exit(status_after_signal(number), number)

    def next_caught(self) -> Signal | None:
        """The first pending signal that has a handler. Those before it get their default action."""
        for signal in list(self.pending):
            number = signal.number
            if self.stopped or self._services.finished:
                break
            if self.blocks(number):
                continue
            if self.action(number).handler not in (SIG_DFL, SIG_IGN):
                return signal
            self.pending.remove(signal)
            if self.ignores(number):
                continue
            if signal_bit(number) & _STOP_BY_DEFAULT:
                self.stopped = True
                self._services.console.suspend()
            else:
                self._kill(number)
        return None

    def deliver(self) -> None:
        """Act on every pending signal that is not blocked."""
        while signal := self.next_caught():
            self.pending.remove(signal)
            if not self.action(signal.number).flags & SA_RESTORER:
                self._fail_handler(signal.number, "it was set without SA_RESTORER")
                continue
            try:
                self._enter_handler(signal)
            except BadAddress:
                self._fail_handler(signal.number, "its stack has no room")

    def _fail_handler(self, number: int, reason: str) -> None:
        """As Linux does, send SIGSEGV in place of a signal whose handler cannot be entered."""
        self._services.note(f"the handler of signal {number} cannot run: {reason}")
        if number == SIGNALS["SEGV"]:
            self.actions[number] = Action()
        self.force(Signal.from_kernel("SEGV"))

    def with_mask(self, call: Blocking, mask_address: int, mask_size: int) -> Blocking:
        """Run a blocking call with another set of signals blocked, as `ppoll` does.

        If a handler interrupts the call, the old mask comes back only when that handler returns.
        """
        if not mask_address:
            return (yield from call)
        if mask_size != SIGSET_SIZE:
            raise Errno("EINVAL")
        mask = self._services.memory.word(mask_address) & ~UNBLOCKABLE
        old_mask = self._mask_to_restore = self.blocked
        self.blocked = mask
        try:
            result = yield from call
        except (Errno, BadAddress):
            self.blocked, self._mask_to_restore = old_mask, None
            raise
        self.blocked, self._mask_to_restore = old_mask, None
        return result

    def stack_flags(self) -> int:
        """The `ss_flags` of the alternate stack: in use, disabled, or 0 for ready."""
        rsp = self._services.machine.registers[RSP]
        if self.stack_start < rsp <= self.stack_start + self.stack_size:
            return SS_ONSTACK
        return 0 if self.stack_size else SS_DISABLE

    def _enter_handler(self, signal: Signal) -> None:
        from harness.linux import signal_frames

        action, registers = self.actions[signal.number], self._services.machine.registers
        if action.flags & SA_ONSTACK and self.stack_flags() == 0:
            stack_top = self.stack_start + self.stack_size
        else:
            stack_top = registers[RSP] - RED_ZONE
        frame = signal_frames.push(
            self._services,
            stack_top,
            return_address=action.restorer,
            siginfo=signal.siginfo(),
            alternate_stack=(self.stack_start, self.stack_flags(), self.stack_size),
            mask=self.blocked if self._mask_to_restore is None else self._mask_to_restore,
            fault=signal_frames.FaultDetails(signal.vector, signal.error_code, signal.detail),
        )
        registers[RDI] = signal.number
        registers[RSI] = frame + signal_frames.SIGINFO_OFFSET
        registers[RDX] = frame + signal_frames.UCONTEXT_OFFSET
        registers[RAX] = 0
        registers[RSP] = frame
        registers[RIP] = action.handler
        registers[RFLAGS] &= ~(DIRECTION_FLAG | TRAP_FLAG)
        self._mask_to_restore = None
        self.blocked |= action.mask
        if not action.flags & SA_NODEFER:
            self.blocked |= signal_bit(signal.number)
        self.blocked &= MASK & ~UNBLOCKABLE
        if action.flags & SA_RESETHAND:
            self.actions[signal.number] = action._replace(handler=SIG_DFL)

    def leave_handler(self) -> None:
        """What `rt_sigreturn` does."""
        from harness.linux import signal_frames

        self.blocked = signal_frames.pop(self._services) & ~UNBLOCKABLE
