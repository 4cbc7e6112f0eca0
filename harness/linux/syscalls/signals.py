"""Sending, catching and blocking signals."""

from __future__ import annotations

import struct

from harness.linux.calls import Blocking, Wait, signed_int, syscall
from harness.linux.kernel import Kernel
from harness.linux.layouts import read_time
from harness.linux.numbers import Errno
from harness.linux.signals import (
    LAST_SIGNAL,
    SIGSET_SIZE,
    SS_DISABLE,
    SS_ONSTACK,
    UNBLOCKABLE,
    Action,
    Signal,
    signal_bit,
)
from harness.linux.start import PROCESS_ID
from harness.machine.memory import BadAddress
from harness.machine.registers import RAX

SIGACTION = struct.Struct("<4Q")
SIG_BLOCK, SIG_UNBLOCK, SIG_SETMASK = range(3)
STACK = struct.Struct("<QI4xQ")  # stack_t: ss_sp, ss_flags, ss_size
SI_TKILL = -6
MINSIGSTKSZ = 2048


@syscall
def sys_rt_sigaction(kernel: Kernel, number: int, new: int, old: int, size: int) -> int:
    number = signed_int(number)
    if size != SIGSET_SIZE or not 0 < number <= LAST_SIGNAL:
        raise Errno("EINVAL")
    if new and signal_bit(number) & UNBLOCKABLE:
        raise Errno("EINVAL")
    previous = kernel.signals.action(number)
    if new:
        action = Action(*SIGACTION.unpack(kernel.memory.read(new, SIGACTION.size)))
        kernel.signals.set_action(number, action._replace(mask=action.mask & ~UNBLOCKABLE))
    if old:
        kernel.memory.write(old, SIGACTION.pack(*previous))
    return 0


@syscall
def sys_rt_sigprocmask(kernel: Kernel, how: int, new: int, old: int, size: int) -> int:
    previous = kernel.signals.blocked
    if size != SIGSET_SIZE:
        raise Errno("EINVAL")
    if new:
        mask = kernel.memory.word(new) & ~UNBLOCKABLE
        results = {SIG_BLOCK: previous | mask, SIG_UNBLOCK: previous & ~mask, SIG_SETMASK: mask}
        if signed_int(how) not in results:
            raise Errno("EINVAL")
        kernel.signals.blocked = results[signed_int(how)]
    if old:
        kernel.memory.write(old, previous.to_bytes(SIGSET_SIZE, "little"))
    return 0


@syscall
def sys_rt_sigreturn(kernel: Kernel) -> int:
    try:
        kernel.signals.leave_handler()
    except BadAddress:
        kernel.signals.force(Signal.named("SEGV"))
    return kernel.machine.registers[RAX]  # so that the result leaves the restored rax as it is


def _send(kernel: Kernel, process: int, signal: Signal) -> int:
    if signed_int(process) != PROCESS_ID:
        raise Errno("ESRCH")
    if not 0 <= signal.number <= LAST_SIGNAL:
        raise Errno("EINVAL")
    if signal.number:  # Signal 0 only asks whether the process exists.
        kernel.signals.send(signal)
    return 0


@syscall
def sys_kill(kernel: Kernel, process: int, number: int) -> int:
    """The guest sees no process but itself."""
    own_group = signed_int(process) in (0, -PROCESS_ID)
    return _send(kernel, PROCESS_ID if own_group else process, Signal(signed_int(number)))


@syscall
def sys_tgkill(kernel: Kernel, process: int, thread: int, number: int) -> int:
    if signed_int(process) <= 0 or signed_int(thread) <= 0:
        raise Errno("EINVAL")
    if signed_int(process) != PROCESS_ID:
        raise Errno("ESRCH")
    return _send(kernel, thread, Signal(signed_int(number), SI_TKILL))


@syscall
def sys_tkill(kernel: Kernel, thread: int, number: int) -> int:
    return sys_tgkill(kernel, PROCESS_ID, thread, number)


@syscall
def sys_rt_sigqueueinfo(kernel: Kernel, process: int, number: int, info: int) -> int:
    code, sender, value = struct.unpack("<8xi4xQQ", kernel.memory.read(info, 32))
    return _send(kernel, process, Signal(signed_int(number), code, sender, value=value))


@syscall
def sys_rt_sigpending(kernel: Kernel, address: int, size: int) -> int:
    if size > SIGSET_SIZE:
        raise Errno("EINVAL")
    pending = sum({signal_bit(signal.number) for signal in kernel.signals.pending})
    held_back = pending & kernel.signals.blocked
    kernel.memory.write(address, held_back.to_bytes(SIGSET_SIZE, "little")[:size])
    return 0


@syscall
def sys_pause(kernel: Kernel) -> Blocking:
    while True:
        yield Wait()


@syscall
def sys_rt_sigsuspend(kernel: Kernel, mask: int, size: int) -> Blocking:
    kernel.memory.word(mask)  # Here a null pointer is an error.
    return kernel.signals.with_mask(sys_pause(kernel), mask, size)


@syscall
def sys_rt_sigtimedwait(kernel: Kernel, mask: int, info: int, timeout: int, size: int) -> Blocking:
    if size != SIGSET_SIZE:
        raise Errno("EINVAL")
    wanted = kernel.memory.word(mask) & ~UNBLOCKABLE
    deadline = kernel.now() + read_time(kernel, timeout) if timeout else None
    while True:
        for signal in kernel.signals.pending:
            if signal_bit(signal.number) & wanted:
                kernel.signals.pending.remove(signal)
                if info:
                    kernel.memory.write(info, signal.siginfo())
                return signal.number
        if deadline is not None and kernel.now() >= deadline:
            kernel.console.polled()
            raise Errno("EAGAIN")
        yield Wait(deadline)


@syscall
def sys_sigaltstack(kernel: Kernel, new: int, old: int) -> int:
    signals = kernel.signals
    previous = STACK.pack(signals.stack_start, signals.stack_flags(), signals.stack_size)
    if new:
        start, flags, size = STACK.unpack(kernel.memory.read(new, STACK.size))
        if signals.stack_flags() == SS_ONSTACK:
            raise Errno("EPERM")
        if flags not in (0, SS_ONSTACK, SS_DISABLE):
            raise Errno("EINVAL")
        if flags != SS_DISABLE and size < MINSIGSTKSZ:
            raise Errno("ENOMEM")
        signals.stack_start, signals.stack_size = (0, 0) if flags == SS_DISABLE else (start, size)
    if old:
        kernel.memory.write(old, previous)
    return 0
