"""Diagnoses of an instruction that may not run, or whose arithmetic has failed."""

from __future__ import annotations

from harness import errors
from harness.explain.bad_jumps import interrupt_number
from harness.explain.scene import Cause, Scene
from harness.explain.wording import Wording
from harness.machine import faults, isa
from harness.machine.instruction import Instruction, decode_leniently
from harness.machine.isa.alignment import boundary
from harness.machine.operands import MemoryOperand, Register
from harness.machine.registers import RAX, RDX, RFLAGS, RSP, TRAP_FLAG, signed

#: For each size of divisor in bits: the upper and lower halves of the dividend, and the
#: instruction that fills the upper with the sign of the lower.
_DIVIDENDS = {16: ("dx", "ax", "cwd"), 32: ("edx", "eax", "cdq"), 64: ("rdx", "rax", "cqo")}
_SEGMENTS = ("ds", "es", "fs", "gs", "ss")
#: The floating-point exceptions, in the order of their flags.
_EXCEPTIONS = (
    "an invalid operation, such as 0/0 or the root of a negative number",
    "a denormal operand",
    "a division by zero",
    "an overflow",
    "an underflow",
    "an inexact result",
)
_MXCSR_MASKS_AT = 7  # The masks are in the same order as the flags, from this bit on.
_X87_STACK_FAULT = 0x40  # in the status word
_X87_INVALID_MASKED = 1  # in the control word


def refused(scene: Scene) -> Cause:
    """A breakpoint, or an instruction that is invalid, privileged or given a misaligned address."""
    fault, instruction = scene.fault, scene.instruction
    if fault.vector == faults.DEBUG and scene.registers[RFLAGS] & TRAP_FLAG:
        return "the trap flag is set. Did a popf load something other than saved flags?"
    if fault.vector == faults.ALIGNMENT_CHECK:
        return (
            f"the alignment-check flag (AC) is set, and {fault.address:#x} is not a multiple of "
            "the operand's size. Did a popf load something other than saved flags?"
        )
    if fault.vector in (faults.BREAKPOINT, faults.DEBUG):
        region = scene.memory.region(scene.culprit)
        if region and region.name == "callbacks":
            return "it called a Python callback of an earlier call. Keep one with program.callback."
        return "it reached a breakpoint instruction, with no debugger to stop in."
    if instruction is None:
        if fault.vector == faults.INVALID_OPCODE:
            return _undecodable(scene)
        return None
    if instruction.mnemonic == "sysenter":
        return "a 64-bit program makes a system call with `syscall`, not `sysenter`."
    if fault.guard == faults.MISALIGNED:
        return _misaligned(scene, instruction)
    if fault.vector == faults.INVALID_OPCODE:
        return _invalid(scene, instruction)
    if fault.vector == faults.PAGE_FAULT:
        return None
    return _forbidden(scene, instruction)


def _misaligned(scene: Scene, instruction: Instruction) -> str:
    address, needed = scene.fault.address, boundary(instruction) or 16
    move = "movdqu" if "dq" in instruction.mnemonic else "movups"
    if instruction.encoding == "VEX":
        move = f"v{move}"
    verb = "store" if any(access.writes for access in instruction.accesses) else "load"
    if scene.near_buffer(address):
        advice = f"Pass harness.buffer(data, align={needed}), or {verb} it with {move}"
    else:
        advice = f"Align the data or the stack, or {verb} it with {move}"
    return (
        f"{instruction.mnemonic} needs an address that is a multiple of {needed}, and "
        f"{scene.image.symbols.name(address)} is {address % needed} past one. {advice}."
    )


def _undecodable(scene: Scene) -> str:
    """An assembler accepts a few instructions whose operands or prefixes the CPU does not."""
    instruction = decode_leniently(scene.memory, scene.rip)
    if instruction and "gather" in instruction.mnemonic:
        return f"{instruction.mnemonic} needs different registers for its result, index and mask."
    if instruction and instruction.raw.has_lock_prefix:
        return f"`{instruction.text}` is invalid: `lock` needs an instruction that updates memory."
    return "these bytes are not an instruction. Did it run into data?"


def _invalid(scene: Scene, instruction: Instruction) -> Cause:
    text = Wording(scene.image).disassembly(instruction)
    if instruction.mnemonic in ("ud0", "ud1", "ud2"):
        return f"it reached {instruction.mnemonic}, which exists to crash."
    if missing := isa.reason_for_refusal(instruction):
        return errors.UnsupportedInstruction, (
            f"`{text}` needs {missing}, which this CPU does not have. It is x86-64-v3 (AVX2, FMA, "
            "BMI2), with ADX, AES, PCLMUL and SHA."
        )
    return errors.UnsupportedInstruction, f"this CPU cannot run `{text}`."


def _forbidden(scene: Scene, instruction: Instruction) -> str | None:
    """A general-protection fault that is not about an address."""
    if scene.bad_address is not None:
        return None
    number = interrupt_number(instruction)
    if number == 80:
        return "80 is decimal here; the system call is `int 0x80`."
    if number is not None:
        return f"Linux has no `int {number:#x}`; DOS and BIOS services do not exist here."
    match instruction.mnemonic, instruction.operands:
        case "ldmxcsr" | "vldmxcsr", _ if scene.fault.vector == faults.GENERAL_PROTECTION:
            return "ldmxcsr takes only 16 bits, and the upper half of its dword is not zero."
        case "mov", (Register(name), _) if name in _SEGMENTS:
            return "this process has no such segment. On Linux, leave the segment registers alone."
    if instruction.raw.is_privileged:
        return f"only the kernel may use `{Wording(scene.image).disassembly(instruction)}`."
    return None


def division(scene: Scene) -> Cause:
    """SIGFPE from `div` or `idiv`: the divisor is 0, or the quotient does not fit."""
    instruction = scene.instruction
    if scene.fault.vector != faults.DIVIDE or instruction is None:
        return None
    operand = instruction.operands[0]
    if isinstance(operand, MemoryOperand):
        address = scene.machine.address_of(operand)
        name = f"[{Wording(scene.image).address(address, scene.registers[RSP])}]"
        if not any(scene.memory.read(address, operand.size)):
            writer = scene.lookback.last_write(address, operand.size)
            origin = f" It was written at {scene.image.place(writer.address)}." if writer else ""
            return f"division by zero: {name} is 0.{origin}"
    else:
        assert isinstance(operand, Register)
        name = operand.name
        if not scene.machine.get(name):
            return f"division by zero: {name} is 0.{scene.where_set(operand.number)}"
    if operand.size == 1:
        return f"the quotient does not fit in al: {instruction.mnemonic} {name} divides all of ax."
    return _quotient_too_large(scene, instruction.mnemonic, name, 8 * operand.size)


def _quotient_too_large(scene: Scene, mnemonic: str, divisor: str, bits: int) -> str:
    high, low, extend = _DIVIDENDS[bits]
    upper, is_signed = scene.machine.get(high), mnemonic == "idiv"
    sign_of_lower = -1 if signed(scene.registers[RAX], bits) < 0 else 0
    if is_signed and signed(upper, bits) == sign_of_lower:  # The dividend was extended rightly.
        return f"the quotient does not fit in {low}: the most negative number divided by -1."
    start = f"the quotient does not fit in {low}. {mnemonic} divides {high}:{low},"
    if divisor == high:
        return f"{start} so {high} cannot also be the divisor."
    if writer := scene.last_write_to(RDX):
        earlier = writer.instruction
        if earlier.mnemonic == extend and not is_signed:
            return f"{start} and `{extend}` made that negative. For signed numbers, use idiv."
        if earlier.mnemonic in ("mul", "imul") and len(earlier.operands) == 1:
            return f"{start} and the product in them is too large.{scene.where_set(RDX)}"
    holds = f"a stale {upper:#x}" if upper else "0"
    remedy = extend if is_signed else "xor edx, edx"
    return f"{start} and {high} holds {holds}.{scene.where_set(RDX)} Put `{remedy}` before it."


def floating_point(scene: Scene) -> Cause:
    """SIGFPE from an exception that the program has unmasked."""
    machine = scene.machine
    if scene.fault.vector == faults.SIMD and scene.instruction:
        mxcsr = machine.get("mxcsr")
        raised = _exceptions(mxcsr & ~(mxcsr >> _MXCSR_MASKS_AT))
        unmasked = _unmasked_at(scene, ("ldmxcsr", "vldmxcsr"))
        return (
            f"{scene.instruction.mnemonic} raised a floating-point exception: {raised}. "
            f"MXCSR is {mxcsr:#x}, which does not mask that.{unmasked}"
        )
    if scene.fault.vector != faults.X87:
        return None
    status, control = machine.get("fstat"), machine.get("fctrl")
    raised = _exceptions(status & ~control)
    if status & _X87_STACK_FAULT and not control & _X87_INVALID_MASKED:
        raised = "a load onto a full register stack, or the use of an empty register"
    _, address, _ = machine.floating.last_instruction
    culprit = scene.image.place(address)
    return (
        f"the x87 instruction at {culprit} raised a floating-point exception, which shows only at "
        f"the next one: {raised}. The control word is {control:#x}, which does not mask that."
        f"{_unmasked_at(scene, ('fldcw',))}"
    )


def _exceptions(flags: int) -> str:
    return " and ".join(name for bit, name in enumerate(_EXCEPTIONS) if flags & (1 << bit))


def _unmasked_at(scene: Scene, mnemonics: tuple[str, ...]) -> str:
    """A sentence on where one of these instructions last loaded the control register, or ""."""
    step = next((s for s in reversed(scene.steps) if s.instruction.mnemonic in mnemonics), None)
    return f" It was set at {scene.image.place(step.address)}." if step else ""
