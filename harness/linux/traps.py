"""What Linux does about each CPU exception.

Most exceptions become a signal. But the instructions with unpredictable results, such as `rdtsc`,
are made to fault on purpose: the kernel supplies their results, and so a recording holds them.
"""

from __future__ import annotations

from harness.binary.elf import EXECUTE, READ
from harness.linux.kernel import Kernel
from harness.linux.numbers import SIGNALS
from harness.linux.signals import Signal
from harness.machine import faults
from harness.machine.cpu import Machine
from harness.machine.instruction import Instruction, decode
from harness.machine.operands import Register
from harness.machine.registers import ARITHMETIC_FLAGS, FLAGS, RAX, RCX, RDX, RFLAGS, RIP

# Values of si_code.
SEGV_MAPERR, SEGV_ACCERR = 1, 2
FPE_INTDIV, ILL_ILLOPN, TRAP_TRACE, BUS_ADRALN = 1, 2, 2, 1
# The bits of a page fault's error code.
_PAGE_PRESENT, _WAS_WRITE, _IN_USER_MODE, _WAS_FETCH = 1, 2, 4, 16

_UNPREDICTABLE = ("rdtsc", "rdtscp", "rdrand", "rdseed")
#: The signal and si_code for the exceptions whose si_addr is the instruction's address.
_SIGNALS_WITH_ADDRESS = {
    faults.DIVIDE: ("FPE", FPE_INTDIV),
    faults.INVALID_OPCODE: ("ILL", ILL_ILLOPN),
    faults.DEBUG: ("TRAP", TRAP_TRACE),
}
#: These come with no address. So does any other exception, which becomes SIGSEGV.
_SIGNALS_WITHOUT_ADDRESS = {faults.BREAKPOINT: "TRAP", faults.STACK_SEGMENT: "BUS"}


def _unpredictable_instruction(machine: Machine) -> Instruction | None:
    """The instruction that has just faulted, if it is one whose result the kernel supplies."""
    if machine.fault.vector != faults.GENERAL_PROTECTION or machine.fault.fetching:
        return None
    instruction = decode(machine.memory, machine.fault.rip)
    return instruction if instruction and instruction.mnemonic in _UNPREDICTABLE else None


def is_crash(machine: Machine) -> bool:
    """Whether the current fault becomes a signal."""
    return machine.fault.vector != faults.LEGACY_SYSCALL and not _unpredictable_instruction(machine)


def signal_for(machine: Machine) -> Signal:
    """The signal that Linux sends for the current fault."""
    fault = machine.fault
    if fault.vector == faults.PAGE_FAULT:
        code = SEGV_ACCERR if machine.memory.region(fault.address) else SEGV_MAPERR
        error_code = _page_fault_error_code(machine)
        return Signal(SIGNALS["SEGV"], code, fault.address, fault.vector, error_code=error_code)
    if fault.vector in (faults.X87, faults.SIMD):
        code = machine.floating.signal_code(fault.vector)
        return Signal(SIGNALS["FPE"], code, fault.rip, fault.vector)
    if fault.vector == faults.ALIGNMENT_CHECK:
        return Signal(SIGNALS["BUS"], BUS_ADRALN, detail=0, vector=fault.vector)
    if fault.vector in _SIGNALS_WITH_ADDRESS:
        name, code = _SIGNALS_WITH_ADDRESS[fault.vector]
        return Signal(SIGNALS[name], code, fault.rip, fault.vector)
    return Signal.from_kernel(_SIGNALS_WITHOUT_ADDRESS.get(fault.vector, "SEGV"), fault.vector)


def _page_fault_error_code(machine: Machine) -> int:
    """The error code that a real CPU would give the kernel for the current page fault."""
    fault, memory = machine.fault, machine.memory
    code = _IN_USER_MODE
    if memory.reach(fault.address, 1, READ | EXECUTE):
        code |= _PAGE_PRESENT
    if fault.fetching:
        return code | _WAS_FETCH
    instruction = decode(memory, fault.rip)
    for operand, _, writes in instruction.accesses if instruction else ():
        if 0 <= fault.address - machine.address_of(operand) < operand.size:
            if writes:
                return code | _WAS_WRITE
            if not memory.reach(fault.address, 1, READ):
                return code
    return code


def handle(kernel: Kernel) -> None:
    """Act on the current fault: send its signal, or carry out an unpredictable instruction."""
    machine = kernel.machine
    instruction = _unpredictable_instruction(machine)
    if instruction is None:
        kernel.signals.force(signal_for(machine))
        return
    if instruction.mnemonic in ("rdrand", "rdseed"):
        _supply_random_number(kernel, instruction)
    else:
        _supply_time_stamp(kernel, instruction)
    machine.registers[RIP] = instruction.end


def _supply_random_number(kernel: Kernel, instruction: Instruction) -> None:
    registers = kernel.machine.registers
    (target,) = instruction.operands
    assert isinstance(target, Register)
    value = int.from_bytes(kernel.random(target.size), "little")
    if target.size == 2:  # Writing a 16-bit register leaves the upper bits as they were.
        value |= registers[target.number] & ~0xFFFF
    registers[target.number] = value
    registers[RFLAGS] = (registers[RFLAGS] & ~ARITHMETIC_FLAGS) | FLAGS["cf"]  # for success


def _supply_time_stamp(kernel: Kernel, instruction: Instruction) -> None:
    """The time-stamp counter runs at 1 GHz, so it is the uptime in nanoseconds."""
    registers = kernel.machine.registers
    kernel.console.polled()
    registers[RDX], registers[RAX] = divmod(kernel.uptime(), 1 << 32)
    if instruction.mnemonic == "rdtscp":
        registers[RCX] = 0  # the CPU's number
