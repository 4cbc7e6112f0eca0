"""What Linux makes of each CPU exception."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.binary.elf import EXECUTE, READ
from harness.linux.signals import SI_KERNEL, Signal
from harness.machine import faults
from harness.machine.cpu import Machine
from harness.machine.instruction import Instruction, decode
from harness.machine.operands import Register
from harness.machine.registers import ARITHMETIC_FLAGS, RAX, RCX, RDX, RFLAGS, RIP

if TYPE_CHECKING:
    from harness.linux.kernel import Kernel

SEGV_MAPERR, SEGV_ACCERR = 1, 2
_PRESENT, _WRITE, _USER, _FETCH = 1, 2, 4, 16  # a page fault's error code
_UNPREDICTABLE = ("rdtsc", "rdtscp", "rdrand", "rdseed")
_AT_RIP = {faults.DIVIDE: ("FPE", 1), faults.INVALID_OPCODE: ("ILL", 2), faults.DEBUG: ("TRAP", 2)}
_ELSEWHERE = {faults.BREAKPOINT: "TRAP", faults.STACK_SEGMENT: "BUS"}


def _trapped(machine: Machine) -> Instruction | None:
    """The instruction that faulted, if it traps only to be recorded."""
    if machine.fault.vector != faults.GENERAL_PROTECTION or machine.fault.fetching:
        return None
    found = decode(machine.memory, machine.fault.rip)
    return found if found and found.mnemonic in _UNPREDICTABLE else None


def is_crash(machine: Machine) -> bool:
    """Whether the current fault becomes a signal."""
    return machine.fault.vector != faults.LEGACY_SYSCALL and not _trapped(machine)


def signal_for(machine: Machine) -> Signal:
    fault = machine.fault
    if fault.vector == faults.PAGE_FAULT:
        code = SEGV_ACCERR if machine.memory.region(fault.address) else SEGV_MAPERR
        return Signal.named("SEGV", code, fault.address, fault.vector, 0, _error_code(machine))
    if fault.vector in (faults.X87, faults.SIMD):
        code = machine.floating.signal_code(fault.vector)
        return Signal.named("FPE", code, fault.rip, fault.vector)
    if fault.vector in _AT_RIP:
        return Signal.named(*_AT_RIP[fault.vector], fault.rip, fault.vector)
    return Signal.named(_ELSEWHERE.get(fault.vector, "SEGV"), SI_KERNEL, 0, fault.vector)


def _error_code(machine: Machine) -> int:
    """What the CPU tells the kernel of a page fault."""
    fault = machine.fault
    code = _USER | (_PRESENT if machine.memory.reach(fault.address, 1, READ | EXECUTE) else 0)
    if fault.fetching:
        return code | _FETCH
    instruction = decode(machine.memory, fault.rip)
    for operand, _, writes in instruction.accesses if instruction else ():
        if 0 <= fault.address - machine.address_of(operand) < operand.size:
            is_allowed = not writes and machine.memory.reach(fault.address, 1, READ)
            if not is_allowed:
                return code | (_WRITE if writes else 0)
    return code


def handle(kernel: Kernel) -> None:
    machine = kernel.machine
    registers, instruction = machine.registers, _trapped(machine)
    if instruction is None:
        kernel.signals.force(signal_for(machine))
        return
    if instruction.operands:
        (target,) = instruction.operands
        assert isinstance(target, Register)
        kept = registers[target.number] & ~0xFFFF if target.size == 2 else 0
        registers[target.number] = kept | int.from_bytes(kernel.random(target.size), "little")
        registers[RFLAGS] = registers[RFLAGS] & ~ARITHMETIC_FLAGS | 1
    else:  # The time-stamp counter runs at 1 GHz.
        kernel.console.polled()
        registers[RDX], registers[RAX] = divmod(kernel.uptime(), 1 << 32)
        if instruction.mnemonic == "rdtscp":
            registers[RCX] = 0
    registers[RIP] = instruction.end
