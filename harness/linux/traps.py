"""What Linux makes of each CPU exception."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.linux.repairs import REPAIRED, carry_out
from harness.linux.signals import SI_KERNEL, Signal
from harness.machine import faults
from harness.machine.cpu import Machine
from harness.machine.memory import BadAddress
from harness.machine.registers import ARITHMETIC_FLAGS, PARTS, RAX, RCX, RDX, RFLAGS, RIP

if TYPE_CHECKING:
    from harness.linux.kernel import Kernel
    from harness.machine.decode import Instruction

SEGV_MAPERR, SEGV_ACCERR = 1, 2
_UNPREDICTABLE = ("rdtsc", "rdtscp", "rdrand", "rdseed")
_AT_RIP = {faults.DIVIDE: ("FPE", 1), faults.INVALID_OPCODE: ("ILL", 2), faults.DEBUG: ("TRAP", 2)}
_ELSEWHERE = {faults.BREAKPOINT: "TRAP", faults.STACK_SEGMENT: "BUS", faults.X87: "FPE"}


def _trapped(machine: Machine) -> Instruction | None:
    """The instruction that faulted, if it traps only to be recorded or repaired."""
    if machine.fault.vector != faults.GENERAL_PROTECTION or machine.fault.fetching:
        return None
    from harness.machine.decode import decode

    found = decode(machine.memory, machine.fault.rip)
    return found if found and found.mnemonic in _UNPREDICTABLE + REPAIRED else None


def is_crash(machine: Machine) -> bool:
    """Whether the current fault becomes a signal."""
    return machine.fault.vector != faults.LEGACY_SYSCALL and not _trapped(machine)


def signal_for(machine: Machine) -> Signal:
    fault = machine.fault
    if fault.vector == faults.PAGE_FAULT:
        code = SEGV_ACCERR if machine.memory.region(fault.address) else SEGV_MAPERR
        return Signal.named("SEGV", code, fault.address, fault.vector)
    if fault.vector in _AT_RIP:
        return Signal.named(*_AT_RIP[fault.vector], fault.rip, fault.vector)
    return Signal.named(_ELSEWHERE.get(fault.vector, "SEGV"), SI_KERNEL, 0, fault.vector)


def handle(kernel: Kernel) -> None:
    machine = kernel.machine
    registers, instruction = machine.registers, _trapped(machine)
    if instruction is None:
        kernel.signals.force(signal_for(machine))
        return
    if instruction.mnemonic in REPAIRED:
        try:
            carry_out(machine, instruction)
        except BadAddress as error:
            machine.fault = faults.Fault(faults.PAGE_FAULT, instruction.address, error.address)
            kernel.signals.force(signal_for(machine))
            return
    elif instruction.operands:
        index, _, bits = PARTS[instruction.operands[0]]
        kept = registers[index] & ~0xFFFF if bits == 16 else 0
        registers[index] = kept | int.from_bytes(kernel.random(bits // 8), "little")
        registers[RFLAGS] = registers[RFLAGS] & ~ARITHMETIC_FLAGS | 1
    else:  # The time-stamp counter runs at 1 GHz.
        kernel.console.polled()
        registers[RDX], registers[RAX] = divmod(kernel.uptime(), 1 << 32)
        if instruction.mnemonic == "rdtscp":
            registers[RCX] = 0
    registers[RIP] = instruction.end
