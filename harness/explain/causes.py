"""Why a program crashed, in plain words. The classic slips are known by name."""

from __future__ import annotations

import re
from collections import Counter

from harness import errors
from harness.binary import STAND_IN_SECTION
from harness.binary.elf import EXECUTE, PAGE, WRITE
from harness.explain.backtrace import MAX_CALLS
from harness.explain.scene import Scene
from harness.explain.wording import Wording
from harness.linux.numbers import ERROR_NAMES
from harness.linux.signals import TRAP_FLAG
from harness.machine import faults
from harness.machine.decode import Instruction
from harness.machine.registers import (
    MASK,
    NAMES,
    PARTS,
    RAX,
    RBP,
    RBX,
    RDX,
    RFLAGS,
    RSI,
    RSP,
    signed,
)
from harness.observe.steps import Step

Cause = tuple[type[errors.Error], str]

LARGEST_FRAME = 1 << 30
MACOS_EXIT = 0x2000001
_HOW_TO_EXIT = "the exit system call (mov eax, 60 / xor edi, edi / syscall)"
_WIDTHS = {"byte": 8, "word": 16, "dword": 32, "qword": 64}
_EXTENSIONS = {16: ("dx", "cwd"), 32: ("edx", "cdq"), 64: ("rdx", "cqo")}
_SEGMENTS = ("ds", "es", "fs", "gs", "ss")
_PRIVILEGED = ("hlt", "cli", "sti", "in", "out", "lgdt", "lidt", "ltr", "rdmsr", "wrmsr", "invlpg")


def diagnose(scene: Scene) -> Cause:
    for cause in (_undefined, _lost, _refused, _division, _overflow, _access):
        if found := cause(scene):
            return found if isinstance(found, tuple) else (errors.Crash, found)
    return errors.Crash, "the CPU refused this instruction."


def _undefined(scene: Scene) -> str | None:
    """It used an extern that no file defines. Each of those has a page that allows no access."""
    address = scene.fault.address if scene.fault.vector == faults.PAGE_FAULT else 0
    section = scene.image.section_at(address)
    if not section or section.name != STAND_IN_SECTION:
        return None
    name = scene.name(address)
    if scene.fault.fetching:
        return f"it called {name}, which no file defines. Stand in for it: replace({name!r}, ...)."
    return (
        f"it used the variable {name}, which no file defines. Load its file too, or give it its "
        f"bytes: write({name!r}, ...)."
    )


def _lost(scene: Scene) -> Cause | str | None:
    """It is no longer running the program's code."""
    rip, last, symbols = scene.rip, scene.last, scene.image.symbols
    if not scene.lost:
        return None
    if last and last.instruction.mnemonic == "ret" and (cause := _bad_return(scene, last)):
        return cause
    if scene.data is not None:
        return (
            f"it ran into {symbols.label(scene.data)}, which is data among the code, and took "
            "that for instructions. Data belongs after `section .data`."
        )
    if scene.ran_off:
        return f"it ran off the end of the code. {_ending(scene)}"
    section = scene.image.section_at(rip)
    if section and not section.executable:
        return (
            f"{symbols.name(rip)} is in {section.name}, which is not executable. "
            "Code belongs after `section .text`."
        )
    what = "memory that is not executable" if scene.memory.region(rip) else "no memory at all"
    return f"it jumped to {rip:#x}, which is {what}.{_target_origin(scene, last) if last else ''}"


def _ending(scene: Scene) -> str:
    last = scene.last
    call = (last.instruction.text, last.before[RAX]) if last else None
    if call == ("int 0x80", 60):
        return "60 is exit only for `syscall`; for `int 0x80`, exit is 1."
    if call == ("syscall", MACOS_EXIT):
        return f"{MACOS_EXIT:#x} is exit only on macOS; on Linux, exit is 60."
    if last and call == ("syscall", 1) and scene.setter(RBX) and not scene.setter(RSI):
        return "1 is exit only for `int 0x80`; for `syscall`, exit is 60, with the status in edi."
    return f"A program must end with {_HOW_TO_EXIT}, and a routine with ret."


def _target_origin(scene: Scene, jump: Step) -> str:
    operands = jump.instruction.operands
    if operands and operands[0] in PARTS:
        return f" That was in {operands[0]}.{scene.where_set(PARTS[operands[0]][0])}"
    slot = next((access.address for access in jump.accesses if not access.writes), None)
    if slot is None:
        return ""
    section, name = scene.image.section_at(slot), scene.image.symbols.label(slot)
    direct = section and section.executable and scene.image.symbols.is_label(name)
    hint = f"; to go to {name} itself, leave out the brackets" if direct else ""
    return f" It read that address from [{name}]{hint}."


def _bad_return(scene: Scene, ret: Step) -> Cause | str | None:
    image, rsp, target = scene.image, ret.before[RSP], ret.accesses[0].value
    if not (scene.calls or scene.called) and ret.address in scene.routines.body(image.entry):
        name, start = scene.name(ret.address), scene.name(image.entry)
        way = "" if name == start else f" ({start} jumped or fell into it)"
        return (
            f"{name} ends with ret, but nothing called it{way}, so there is nowhere to return to. "
            f"A program ends with {_HOW_TO_EXIT}."
        )
    call = next((c for c in scene.calls if c.slot == rsp), scene.calls[0] if scene.calls else None)
    entry = call.entry if call else None
    sure = call and entry and (call.seen or ret.address in scene.routines.body(entry))
    if sure and call and entry and (extra := call.slot - rsp):
        side = "below" if extra > 0 else "above"
        what = f"reached ret with rsp {abs(extra)} bytes {side} its return address"
        why = _imbalance(scene, entry, ret, extra)
        return errors.StackImbalance, f"{scene.name(entry)} {what}: {why}"
    writer = scene.lookback.last_write(rsp, 8)
    if writer and writer.instruction.mnemonic == "call" and writer.instruction.end == target:
        return None  # It returned as it should, to where there is no code.
    where = f" at {image.place(writer.address)}" if writer else ""
    if sure and entry:
        return f"{scene.name(entry)}'s return address was overwritten{where}."
    origin = f" That word of the stack was written{where}." if writer else ""
    return f"ret went to {target:#x}, which is no return address.{origin}"


def _imbalance(scene: Scene, entry: int, ret: Step, extra: int) -> str:
    body = scene.routines.body(entry)
    if ret.address in body and body[ret.address].rsp == 0:  # Its own pushes and pops match.
        for step in reversed(scene.steps[:-1]):
            instruction, place = step.instruction, scene.image.place(step.address)
            if instruction.text in ("leave", "mov rsp, rbp") and step.address in body:
                return f"it took rsp from rbp, which had changed.{scene.where_set(RBP, step)}"
            if instruction.mnemonic == "ret" and instruction.operands:
                return f"did `{instruction.text}` at {place} remove too much?"
        return "something that it called left rsp changed."
    return "a push without its pop?" if extra > 0 else "a pop without its push?"


def _refused(scene: Scene) -> Cause | str | None:
    """The instruction itself is the trouble."""
    fault, instruction = scene.fault, scene.instruction
    if fault.vector == faults.DEBUG and scene.registers[RFLAGS] & TRAP_FLAG:
        return "the trap flag is set, as by a popf of something that was not the flags."
    if fault.vector in (faults.BREAKPOINT, faults.DEBUG):
        return "it reached a breakpoint instruction, with no debugger to stop in."
    if instruction is None:
        invalid = fault.vector == faults.INVALID_OPCODE
        return "these bytes are no instruction: is it data in the code's way?" if invalid else None
    mnemonic = instruction.mnemonic
    text = Wording(scene.image).disassembly(instruction)
    if instruction.is_avx:
        return errors.UnsupportedInstruction, (
            f"{mnemonic} is an AVX instruction, which Unicorn would get wrong, so it is refused. "
            "SSE up to 4.2 works."
        )
    if fault.guard == faults.MISALIGNED:
        return (
            f"{mnemonic} needs an address that is a multiple of 16, and "
            f"{scene.image.symbols.name(fault.address)} is {fault.address % 16} past one. "
            "Align the data or the stack, or load it with movups."
        )
    if fault.vector == faults.INVALID_OPCODE:
        if mnemonic == "ud2":
            return "it reached ud2, which exists to crash."
        return errors.UnsupportedInstruction, f"this CPU cannot run `{text}`."
    if mnemonic == "ldmxcsr" and fault.vector == faults.GENERAL_PROTECTION:
        return "ldmxcsr takes only 16 bits, and the upper half of its dword is not zero."
    if instruction.text == "int 0x50":
        return "80 is decimal here; the system call is `int 0x80`."
    if mnemonic == "sysenter":
        return "a 64-bit program makes a system call with `syscall`, not `sysenter`."
    loads_segment = mnemonic == "mov" and instruction.operands[0] in _SEGMENTS
    if loads_segment and not instruction.addresses:
        return "that is no segment of this process; on Linux, leave the segment registers alone."
    if mnemonic == "int":
        return f"Linux has no `{instruction.text}`; DOS and BIOS services do not exist here."
    control = any(operand[:2] in ("cr", "dr") for operand in instruction.operands)
    if control or mnemonic in _PRIVILEGED or mnemonic.startswith(("insb", "insw", "insd", "outs")):
        return f"only the kernel may use `{text}`."
    return None


def _division(scene: Scene) -> str | None:
    instruction, registers = scene.instruction, scene.registers
    if scene.fault.vector != faults.DIVIDE or instruction is None:
        return None
    operand = instruction.operands[0]
    if operand in PARTS:
        index, shift, bits = PARTS[operand]
        divisor, origin = registers[index] >> shift & (1 << bits) - 1, scene.where_set(index)
    else:
        bits, address = _WIDTHS[operand.split()[0]], instruction.operand_address(scene.machine)
        divisor = int.from_bytes(scene.memory.read(address, bits // 8), "little")
        operand = f"[{Wording(scene.image).address(address, registers[RSP])}]"
        writer = None if divisor else scene.lookback.last_write(address, bits // 8)
        origin = f" It was written at {scene.image.place(writer.address)}." if writer else ""
    if not divisor:
        return f"division by zero: {operand} is 0.{origin}"
    if bits == 8:
        return f"the quotient does not fit in al: {instruction.text} divides all of ax."
    high, extend = _EXTENSIONS[bits]
    low, value = high.replace("d", "a"), registers[RDX] & (1 << bits) - 1
    is_signed = instruction.mnemonic == "idiv"
    if is_signed and signed(value, bits) == signed(registers[RAX], bits) >> bits:
        return f"the quotient does not fit in {low}: the most negative number divided by -1."
    start = f"the quotient does not fit in {low}. {instruction.mnemonic} divides {high}:{low},"
    setter = scene.setter(RDX)
    meant = setter.instruction.mnemonic if setter else ""
    if operand == high:
        return f"{start} so {high} cannot also be the divisor."
    if meant == extend and not is_signed:
        return f"{start} and `{extend}` made that a negative number. For those, use idiv."
    if meant in ("mul", "imul") and setter and len(setter.instruction.operands) == 1:
        return f"{start} and the product in them is too large.{scene.where_set(RDX)}"
    return (
        f"{start} and {high} holds {f'a stale {value:#x}' if value else 0}.{scene.where_set(RDX)} "
        f"Put `{extend if is_signed else 'xor edx, edx'}` before it."
    )


def _overflow(scene: Scene) -> str | None:
    address, rsp = scene.fault.address, scene.registers[RSP]
    stack = next((region for region in scene.memory.regions if region.name == "stack"), None)
    if not stack or scene.memory.region(address):
        return None
    if not (stack.start - LARGEST_FRAME < rsp <= stack.start + PAGE):
        return None
    if not rsp - PAGE <= address < stack.start:
        return None
    full = f"the stack ({stack.end - stack.start >> 20} MiB) is full"
    if len(scene.calls) < MAX_CALLS:
        return f"{full}: a loop that pushes and never pops, or a huge frame?"
    ((entry, _),) = Counter(call.entry or call.site for call in scene.calls).most_common(1)
    return f"{full}: endless recursion through {scene.name(entry)}?"


def _access(scene: Scene) -> Cause | str | None:
    instruction, memory, address = scene.instruction, scene.memory, scene.fault.address
    if instruction is None:
        return None
    operands = [
        (instruction.operand_address(scene.machine, which), operand)
        for which, operand in enumerate(instruction.addresses)
    ]
    implied = _implied_register(instruction)
    if scene.fault.vector != faults.PAGE_FAULT:
        tried = [at for at, _ in operands] + [scene.registers[each] for each in implied]
        address = next((each for each in tried if signed(each, 48) != signed(each)), 0)
        if not address:
            return None
    region, below = memory.region(address), memory.region((address & -PAGE) - 1)
    if not region and (where := scene.near_buffer(address)):
        return errors.BufferOverrun, f"it reached {where}."
    if not region and below and below.name == "stack" and scene.called:
        return errors.CallerStackWritten, "it reached far above its own part of the stack."
    guilty = [operand for at, operand in operands if 0 <= address - at < 512]
    used = [r for each in guilty for r in each[:2] if r is not None] if guilty else implied
    values = "".join(
        f" {NAMES[register]} is {scene.registers[register]:#x}.{scene.where_set(register)}"
        for register in dict.fromkeys(used)
    )
    if region and region.access and not region.access & WRITE:
        section = scene.image.section_at(address)
        kind = "code" if region.access & EXECUTE else "read-only"
        advice = f" ({section.name}). Variables belong in .data or .bss." if section else "."
        return f"it wrote to {scene.image.symbols.name(address)}, which is {kind}{advice}{values}"
    return f"it used the address {address:#x}: {_what_is_at(scene, address)}.{values}"


def _implied_register(instruction: Instruction) -> list[int]:
    """The one that holds an address which the instruction does not show."""
    if instruction.mnemonic == "leave":
        return [RBP]
    return [RSP] if instruction.mnemonic.startswith(("push", "pop", "call", "ret")) else []


def _what_is_at(scene: Scene, address: int) -> str:
    memory = scene.memory
    below, stack = memory.region(address - 16), memory.region(address | MASK >> 17 & -1 << 32)
    if memory.region(address):
        return "that memory allows no access"
    if address < PAGE:
        return "a null pointer, or a number used as an address"
    if -signed(address) in ERROR_NAMES:
        return (
            f"nothing is there; as a system call's result, it means {ERROR_NAMES[-signed(address)]}"
        )
    if below:
        return f"that is just past the end of the {below.name}" + "'s memory" * (
            below.name == "program"
        )
    if address >> 32 == 0 and stack and stack.name == "stack":
        return "nothing is there, but it is the low 32 bits of an address on the stack"
    if text := re.match(rb"[ -~\t\n]{5,}", address.to_bytes(8, "little")):
        return f"nothing is there, but it reads as the text {text[0].decode()!r}"
    return "nothing is there"
