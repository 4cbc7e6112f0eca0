"""The kernel of one process: it answers the machine's stops, and notes all that it does."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from harness.binary.elf import Image
from harness.console.base import SECOND, Console
from harness.linux import start, streams
from harness.linux.calls import Blocking, Handler, Interrupted, Wait
from harness.linux.events import START, WAIT, Event, fingerprint
from harness.linux.files import Files, copy_of, put_back
from harness.linux.loading import Loading
from harness.linux.numbers import ERRORS, Errno
from harness.linux.quota import Quota
from harness.linux.services import Services
from harness.linux.settings import Settings
from harness.linux.shared import SharedPages
from harness.linux.signals import SA_RESTART, Signal, Signals
from harness.linux.timers import Timers
from harness.linux.tty import Tty
from harness.machine.cpu import FAULT, PAUSE, SYSCALL, Machine
from harness.machine.faults import LEGACY_SYSCALL
from harness.machine.memory import USER_END, BadAddress, Effect, OutOfMemory
from harness.machine.registers import (
    MASK,
    R8,
    R9,
    R10,
    R11,
    RAX,
    RBP,
    RBX,
    RCX,
    RDI,
    RDX,
    RFLAGS,
    RIP,
    RSI,
)

KEYBOARD_PERIOD = SECOND // 50  # how often a guest that is not reading is checked for Ctrl-C

#: For each count of arguments, what fetches just those from the registers.
_ARGUMENTS: list[Callable[[Any], Sequence[int]]] = [
    itemgetter(slice(0)),
    itemgetter(slice(RDI, RDI + 1)),
    *(itemgetter(*(RDI, RSI, RDX, R10, R8, R9)[:count]) for count in range(2, 7)),
]
_OTHER_FAILURES = {BadAddress: "EFAULT", OutOfMemory: "ENOMEM", OverflowError: "EINVAL"}
_FAILURES = (Errno, OSError, BadAddress, OutOfMemory, OverflowError)


class Handlers(NamedTuple):
    """The code that acts on a kernel. The kernel is given it, so that imports point one way."""

    syscall: Callable[[int], tuple[Handler, int]]  # a number's handler and count of arguments
    legacy_syscall: Callable[[int], tuple[Handler, int]]  # the same for `int 0x80`
    fault: Callable[[Kernel], None]


class Kernel(Services):
    def __init__(
        self,
        machine: Machine,
        console: Console,
        image: Image,
        settings: Settings,
        handlers: Handlers,
    ) -> None:
        super().__init__(machine, console)
        self._handlers = handlers
        self.image = image
        self.settings = settings
        self.heap_start = self.heap_end = start.load(machine.memory, image)
        self.signals = Signals(self)
        self.shared = SharedPages(self.memory)
        self.task = start.Task(image)
        self.timers = Timers(self, self.signals)
        self.tty = Tty(self, self.signals)
        self.loading = Loading(image)
        self.quota = Quota(settings.disk)
        opened = (stream for stream in range(3) if stream not in console.closed)
        standard = {n: streams.standard(self, self.signals, self.tty, n) for n in opened}
        self.files = Files(settings, standard)
        self.long = 8  # the bytes in a C `long`, for the current call
        self._call: Blocking | None = None
        self._wait = Wait()
        self._last_count = 0
        self._keyboard_due = 0

    def limit(self, wanted: int) -> int:
        if self._counting and self.timers.running:
            return min(wanted, self.timers.instructions_left())
        return wanted

    def exit(self, status: int, signal: int = 0) -> None:
        self.shared.release(0, USER_END)
        super().exit(status, signal)

    def save(self) -> object:
        """The kernel's own state, for `restore`. What has been written to files stays written."""
        files = [(file, file.save()) for file in self.files.table.values()]
        return self.heap_end, self._random_calls, [copy_of(part) for part in self._parts()], files

    def restore(self, saved: Any) -> None:
        self.abandon()
        self.heap_end, self._random_calls, states, files = saved
        for part, state in zip(self._parts(), states, strict=True):
            put_back(part, state)
        for file, state in files:
            file.restore(state)

    def close(self) -> None:
        self._call = None
        self.files.table.clear()

    def _parts(self) -> tuple[object, ...]:
        return self.signals, self.shared, self.task, self.timers, self.tty, self.files, self.loading

    def abandon(self) -> None:
        """Forget a blocked call, and an exit."""
        self._call, self.status, self.finished, self.waiting = None, None, False, False

    def serve(self, stop: int) -> Event | None:
        machine, console, signals = self.machine, self.console, self.signals
        r, was_waiting = machine.registers, self.waiting
        check = fingerprint(machine)
        effects: list[Effect] = []
        self.memory.journal = self.effects = effects
        try:
            if self.timers.running:
                self.timers.check()
            if stop == SYSCALL:
                r[RCX], r[R11], self.long = r[RIP], r[RFLAGS], 8
                handler, count = self._handlers.syscall(r[RAX] & 0xFFFF_FFFF)
                self._dispatch(handler, _ARGUMENTS[count](r))
            else:
                self._other(stop)
            now = console.now()
            if console.signals or (now >= self._keyboard_due and console.real_time):
                self._keyboard_due = now + KEYBOARD_PERIOD
                self._look_outside()
            if self._call and not signals.stopped:
                self._resume(self._call)
            if signals.pending and not self._call:
                signals.deliver()
        finally:
            self.memory.journal = None
        self.waiting = waiting = self._call is not None or signals.stopped
        if not effects and stop in (PAUSE, WAIT) and waiting == was_waiting:
            return None
        after, self._last_count = machine.count - self._last_count, machine.count
        # As Event(...), without a Python frame for its constructor.
        return tuple.__new__(Event, (stop, after, check, now, waiting, r.tobytes(), effects))

    def _other(self, stop: int) -> None:
        if stop == WAIT:
            deadline, reading, writing, _ = Wait() if self.signals.stopped else self._wait
            timers, before = self.timers, self.now()
            self.console.wait(timers.deadline(deadline), reading or self.tty.listening, writing)
            timers.waited += self.now() - before
            timers.check()
            self._look_outside()
        elif stop == START:
            start.enter(self.machine, self.image, self.settings, self.random(16))
            self.tty.measure()
        elif stop == FAULT and self.machine.fault.vector == LEGACY_SYSCALL:
            self._legacy_syscall()
        elif stop == FAULT:
            self._handlers.fault(self)

    def _look_outside(self) -> None:
        arrived = self.console.signals
        while arrived:
            name = arrived.pop(0)
            if name == "WINCH":
                self.tty.measure()
            self.signals.send(Signal.named(name))
        self.tty.receive()

    def _legacy_syscall(self) -> None:
        registers, self.long = self.machine.registers, 4
        number, *arguments = (
            registers[index] & 0xFFFF_FFFF for index in (RAX, RBX, RCX, RDX, RSI, RDI, RBP)
        )
        handler, count = self._handlers.legacy_syscall(number)
        self._dispatch(handler, arguments[:count])

    def _dispatch(self, handler: Handler, arguments: Sequence[int]) -> None:
        try:
            result = handler(self, *arguments)
        except _FAILURES as failure:
            result = self._result_of(failure)
        if isinstance(result, int):
            self.machine.registers[RAX] = result & MASK
        else:
            self._call = result

    def _resume(self, call: Blocking) -> None:
        registers, signal = self.machine.registers, None
        try:
            self._wait = next(call)
            signal = self.signals.next_caught()
            if signal:
                call.throw(Interrupted())
            return
        except StopIteration as done:
            registers[RAX] = done.value & MASK
        except _FAILURES as failure:
            registers[RAX] = self._result_of(failure) & MASK
        except Interrupted:
            flags = self.signals.action(signal.number).flags if signal else 0
            if self._wait.restartable and flags & SA_RESTART:
                registers[RIP] -= 2  # rax still holds the number
            else:
                registers[RAX] = -ERRORS["EINTR"] & MASK
        self._call = None

    def _result_of(self, failure: Exception) -> int:
        if isinstance(failure, OSError):  # by name, since the host's numbers may not be Linux's
            from errno import errorcode

            name = errorcode.get(failure.errno or 0, "").removeprefix("WSA")
            return -ERRORS.get(name.replace("ENOTSUP", "EOPNOTSUPP"), ERRORS["EIO"])
        if isinstance(failure, OutOfMemory):
            self.note(f"{failure}; see --memory")
        if not isinstance(failure, Errno):
            return -ERRORS[_OTHER_FAILURES[type(failure)]]
        if failure.note:
            self.note(failure.note)
        return -failure.number
