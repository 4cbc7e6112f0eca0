"""Sending, catching and blocking signals."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING

from harness.linux.calls import syscall
from harness.linux.numbers import Errno
from harness.linux.signals import LAST_SIGNAL, UNBLOCKABLE, Action, Signal, bit
from harness.linux.start import PROCESS_ID
from harness.machine.memory import BadAddress
from harness.machine.registers import RAX, signed

if TYPE_CHECKING:
    from harness.linux.kernel import Kernel

SIGACTION = struct.Struct("<4Q")
SIG_BLOCK, SIG_UNBLOCK, SIG_SETMASK = range(3)


@syscall
def sys_rt_sigaction(kernel: Kernel, number: int, new: int, old: int, size: int) -> int:
    number = signed(number, 32)
    if size != 8 or not 0 < number <= LAST_SIGNAL or (new and bit(number) & UNBLOCKABLE):
        raise Errno("EINVAL")
    previous = kernel.signals.action(number)
    if new:
        action = Action(*SIGACTION.unpack(kernel.memory.read(new, SIGACTION.size)))
        kernel.signals.actions[number] = action
    if old:
        kernel.memory.write(old, SIGACTION.pack(*previous))
    return 0


@syscall
def sys_rt_sigprocmask(kernel: Kernel, how: int, new: int, old: int, size: int) -> int:
    previous = kernel.signals.blocked
    if size != 8:
        raise Errno("EINVAL")
    if new:
        mask = kernel.memory.word(new) & ~UNBLOCKABLE
        results = {SIG_BLOCK: previous | mask, SIG_UNBLOCK: previous & ~mask, SIG_SETMASK: mask}
        if signed(how, 32) not in results:
            raise Errno("EINVAL")
        kernel.signals.blocked = results[signed(how, 32)]
    if old:
        kernel.memory.write(old, previous.to_bytes(8, "little"))
    return 0


@syscall
def sys_rt_sigreturn(kernel: Kernel) -> int:
    try:
        kernel.signals.leave_handler()
    except BadAddress:
        kernel.signals.force(Signal.named("SEGV"))
    return kernel.machine.registers[RAX]


@syscall
def sys_kill(kernel: Kernel, process: int, number: int) -> int:
    number = signed(number, 32)
    if not 0 <= number <= LAST_SIGNAL:
        raise Errno("EINVAL")
    if signed(process, 32) not in (0, PROCESS_ID, -PROCESS_ID):
        raise Errno("ESRCH")
    if number:
        kernel.signals.send(Signal(number))
    return 0
