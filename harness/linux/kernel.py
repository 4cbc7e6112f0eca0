"""The kernel of one process. It answers each stop of the CPU, and reports that as an event."""

import errno
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple
from zlib import crc32

from harness.binary.elf import Image
from harness.console.base import SECOND, STDERR, STDIN, STDOUT, Console
from harness.linux import start
from harness.linux.calls import UNSIGNED_INT_MAX, Blocking, Entry, Interrupted, Wait, unsigned_int
from harness.linux.events import START, WAIT, Event
from harness.linux.files import Files, restore_attributes, save_attributes
from harness.linux.loading import LibraryLoading
from harness.linux.numbers import ERRORS, Errno
from harness.linux.quota import Quota
from harness.linux.services import Services
from harness.linux.settings import Settings
from harness.linux.shared import SharedPages
from harness.linux.signals import SA_RESTART, Signal, Signals
from harness.linux.streams import standard_stream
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

KEYBOARD_PERIOD = SECOND // 50  # how often to look for Ctrl-C while the guest is not reading
SYSCALL_INSTRUCTION_SIZE = 2  # of `syscall`, and of `int 0x80`

_ARGUMENT_REGISTERS = (RDI, RSI, RDX, R10, R8, R9)
_LEGACY_ARGUMENT_REGISTERS = (RBX, RCX, RDX, RSI, RDI, RBP)
#: `_GET_ARGUMENTS[n](registers)` gives the first n arguments of a system call. The first two use
#: slices, since an itemgetter gives a sequence only for two indices or more.
_GET_ARGUMENTS: list[Callable[[Any], Sequence[int]]] = [
    itemgetter(slice(0)),
    itemgetter(slice(RDI, RDI + 1)),
    *(itemgetter(*_ARGUMENT_REGISTERS[:count]) for count in range(2, 7)),
]
#: The exceptions from a handler that become an error number for the guest.
_FAILURES = (Errno, OSError, BadAddress, OutOfMemory, OverflowError)


class Handlers(NamedTuple):
    """The code for system calls and faults. It imports the kernel, so the kernel is given it."""

    syscall: Callable[[int], Entry]  # finds the handler for a system call's number
    legacy_syscall: Callable[[int], Entry]  # the same for `int 0x80`
    fault: Callable[[Any], None]  # is given the kernel, to act on a CPU exception


class Kernel(Services):
    """The state of the process that Linux would keep, and the dispatch of its system calls."""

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
        self.loading = LibraryLoading(image)
        self.quota = Quota(settings.disk)
        streams = {
            stream: standard_stream(self, self.signals, self.tty, stream)
            for stream in (STDIN, STDOUT, STDERR)
            if stream not in console.closed
        }
        self.files = Files(settings, streams)
        #: The bytes in a C `long` for the current system call: 8, or 4 with `int 0x80`.
        self.long_size = 8
        self._blocked_call: Blocking | None = None
        self._waiting_for = Wait()
        self._count_at_last_event = 0
        self._next_keyboard_check = 0

    def limit(self, wanted: int) -> int:
        if self._counting and self.timers.running:
            return min(wanted, self.timers.instructions_left())
        return wanted

    def exit(self, status: int, signal: int = 0) -> None:
        self.shared.release(0, USER_END)
        super().exit(status, signal)

    def close(self) -> None:
        # A limit may have ended the run before any exit. But if a debugger has gone back in time,
        # memory is older than the files, and must not be written to them.
        if self.machine.count >= self._count_at_last_event:
            self.shared.release(0, USER_END)
        self._blocked_call = None
        self.files.table.clear()

    # Snapshots

    def save(self) -> object:
        """The kernel's own state, for `restore`. What has been written to files stays written."""
        part_states = [save_attributes(part) for part in self._saved_parts()]
        file_states = [(file, file.save()) for file in self.files.table.values()]
        return self.heap_end, self._random_calls, part_states, file_states

    def restore(self, saved: Any) -> None:
        self.abandon()
        self.heap_end, self._random_calls, part_states, file_states = saved
        for part, state in zip(self._saved_parts(), part_states, strict=True):
            restore_attributes(part, state)
        for file, state in file_states:
            file.restore(state)

    def _saved_parts(self) -> tuple[object, ...]:
        return self.signals, self.shared, self.task, self.timers, self.tty, self.files, self.loading

    def abandon(self) -> None:
        """Drop any blocked call and undo any exit, so that the process can run from elsewhere."""
        self._blocked_call = None
        self.status = None
        self.finished = self.waiting = False

    # Stops

    def serve(self, stop: int) -> Event | None:
        """This runs at every system call, so its usual path calls as few functions as it can."""
        machine, console, signals = self.machine, self.console, self.signals
        registers, was_waiting = machine.registers, self.waiting
        check = crc32(machine.general)  # This is `fingerprint`, without the cost of a call.
        effects: list[Effect] = []
        self.memory.journal = self.effects = effects
        try:
            if self.timers.running:
                self.timers.check()
            if stop == SYSCALL:
                registers[RCX] = registers[RIP]  # The `syscall` instruction overwrites these two.
                registers[R11] = registers[RFLAGS]
                self.long_size = 8
                handler, argument_count = self._handlers.syscall(registers[RAX] & UNSIGNED_INT_MAX)
                self._start_call(handler, _GET_ARGUMENTS[argument_count](registers))
            else:
                self._serve_other(stop)
            now = console.now()
            if console.signals or (now >= self._next_keyboard_check and console.real_time):
                self._next_keyboard_check = now + KEYBOARD_PERIOD
                self._take_signals_and_keys()
            if self._blocked_call and not signals.stopped:
                self._resume_call(self._blocked_call)
            if signals.pending and not self._blocked_call:
                signals.deliver()
        finally:
            self.memory.journal = None
        self.waiting = waiting = self._blocked_call is not None or signals.stopped
        if not effects and stop in (PAUSE, WAIT) and waiting == was_waiting:
            return None
        after = machine.count - self._count_at_last_event
        self._count_at_last_event = machine.count
        # The same as Event(...), but quicker, since that constructor is a Python function.
        fields = (stop, after, check, now, waiting, registers.tobytes(), effects)
        return tuple.__new__(Event, fields)

    def _serve_other(self, stop: int) -> None:
        """Answer any stop but that of a `syscall` instruction."""
        if stop == WAIT:
            self._let_time_pass()
        elif stop == START:
            start.enter(self.machine, self.image, self.settings, self.random(16))
            self.tty.update_size()
        elif stop == FAULT and self.machine.fault.vector == LEGACY_SYSCALL:
            self._legacy_syscall()
        elif stop == FAULT:
            self._handlers.fault(self)

    def _let_time_pass(self) -> None:
        wait = Wait() if self.signals.stopped else self._waiting_for
        began = self.now()
        self.console.wait(
            self.timers.earlier_deadline(wait.deadline),
            reading=wait.reading or self.tty.accepts_keys,
            writing=wait.writing,
        )
        self.timers.time_waited += self.now() - began
        self.timers.check()
        self._take_signals_and_keys()

    def _take_signals_and_keys(self) -> None:
        arrived = self.console.signals
        while arrived:
            name = arrived.pop(0)
            if name == "WINCH":
                self.tty.update_size()
            self.signals.send(Signal.named(name))
        self.tty.receive_keys()

    # System calls

    def _legacy_syscall(self) -> None:
        registers = self.machine.registers
        self.long_size = 4
        handler, argument_count = self._handlers.legacy_syscall(unsigned_int(registers[RAX]))
        arguments = [unsigned_int(registers[index]) for index in _LEGACY_ARGUMENT_REGISTERS]
        self._start_call(handler, arguments[:argument_count])

    def _start_call(self, handler: Callable[..., int | Blocking], arguments: Sequence[int]) -> None:
        try:
            result = handler(self, *arguments)
        except _FAILURES as failure:
            result = -self._error_number(failure)
        if isinstance(result, int):
            self.machine.registers[RAX] = result & MASK
        else:
            self._blocked_call = result

    def _resume_call(self, call: Blocking) -> None:
        """Let a blocking call go on until it ends, is interrupted, or has to wait again."""
        registers, signal = self.machine.registers, None
        try:
            self._waiting_for = next(call)
            signal = self.signals.next_caught()
            if signal:
                call.throw(Interrupted())
            return
        except StopIteration as done:
            registers[RAX] = done.value & MASK
        except _FAILURES as failure:
            registers[RAX] = -self._error_number(failure) & MASK
        except Interrupted:
            flags = self.signals.action(signal.number).flags if signal else 0
            if self._waiting_for.restartable and flags & SA_RESTART:
                registers[RIP] -= SYSCALL_INSTRUCTION_SIZE  # rax still holds the call's number.
            else:
                registers[RAX] = -ERRORS["EINTR"] & MASK
        self._blocked_call = None

    def _error_number(self, failure: Exception) -> int:
        """Linux's errno for one of `_FAILURES`. Any note that goes with it is shown to the user."""
        if isinstance(failure, Errno):
            if failure.note:
                self.note(failure.note)
            return failure.number
        if isinstance(failure, OSError):
            # Translate by name, since the host's numbers may not be Linux's.
            name = errno.errorcode.get(failure.errno or 0, "").removeprefix("WSA")
            return ERRORS.get(name.replace("ENOTSUP", "EOPNOTSUPP"), ERRORS["EIO"])
        if isinstance(failure, OutOfMemory):
            self.note(f"{failure}; see --memory")
            return ERRORS["ENOMEM"]
        return ERRORS["EFAULT" if isinstance(failure, BadAddress) else "EINVAL"]
