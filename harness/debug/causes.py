"""Why a program crashed, in plain words. The classic slips are known by name."""

from __future__ import annotations

from collections import Counter
from functools import cached_property

from harness import errors
from harness.binary.elf import EXECUTE, PAGE, WRITE
from harness.debug.backtrace import MAX_FRAMES, Frame, backtrace
from harness.debug.routines import Routines
from harness.debug.steps import Step
from harness.linux.process import Process
from harness.machine import faults
from harness.machine.decode import decode
from harness.machine.registers import NAMES, PARTS, RAX, RDX, RIP, RSP, signed

Cause = tuple[type[errors.Error], str]

EXTERN_SECTION = ".harness.extern"
_WIDTHS = {"byte": 8, "word": 16, "dword": 32, "qword": 64}
_EXTENSIONS = {16: ("dx", "cwd"), 32: ("edx", "cdq"), 64: ("rdx", "cqo")}
_PRIVILEGED = ("hlt", "cli", "sti", "in", "out", "lgdt", "lidt", "ltr", "rdmsr", "wrmsr", "invlpg")


class Scene:
    """A process at the moment to be explained, and the steps that led there."""

    def __init__(self, process: Process, steps: list[Step]) -> None:
        self.image, self.machine, self.memory = (
            process.image,
            process.machine,
            process.machine.memory,
        )
        self.fault = self.machine.fault
        self.registers: list[int] = self.machine.registers.tolist()
        rip = self.registers[RIP]
        # Of a series of calls from Python, only the last counts.
        outside = [i for i, step in enumerate(steps) if self._is_stub(step.address)]
        self.steps = steps[outside[-1] + 1 :] if outside else steps
        self.ran_off = self._ran_off()
        self.lost = self.fault.fetching or self.ran_off
        self.last = self.steps[-1] if self.steps else None
        self.instruction = None if self.lost or self.fault.completed else decode(self.memory, rip)
        blamed = self.last if self.lost or self.fault.completed else None
        self.culprit = (
            blamed.address if blamed else self._code_end(rip) - 1 if self.ran_off else rip
        )
        self._rsp = blamed.before[RSP] if blamed else self.registers[RSP]

    def _is_stub(self, address: int) -> bool:
        region = self.memory.region(address)
        return bool(region and region.name == "return")

    def _is_code(self, address: int) -> bool:
        if not self.image.sections:
            return any(0 <= address - s.address < s.size for s in self.image.segments)
        section = self.image.section_at(address)
        return bool(section and section.executable)

    def _ran_off(self) -> bool:
        """If it went straight on past its last instruction, drop the steps after that."""
        following = [step.address for step in self.steps[1:]] + [self.registers[RIP]]
        for index, (step, address) in enumerate(zip(self.steps, following, strict=False)):
            straight = address == step.instruction.end
            if straight and self._is_code(step.address) and not self._is_code(address):
                del self.steps[index + 1 :]
                return True
        rip, region = self.registers[RIP], self.memory.region(self.registers[RIP] - 1)
        in_padding = region and region.name == "program" and region.access & EXECUTE
        if in_padding and self.steps and not any(self._is_code(s.address) for s in self.steps):
            self.steps = []  # It has been running through the zeros for longer than is kept.
            return self._code_end(rip) > 0
        return False

    def _code_end(self, address: int) -> int:
        ends = (s.address + s.size for s in self.image.sections if s.executable)
        return max((end for end in ends if end <= address), default=0)

    @cached_property
    def frames(self) -> list[Frame]:
        return backtrace(self.image, self.memory, self.culprit, self._rsp)

    def name(self, address: int) -> str:
        symbol = self.image.symbols.around(address)
        return symbol.name if symbol else f"the code at {address:#x}"

    def last_write(self, address: int, size: int) -> str | None:
        writers = (step for step in reversed(self.steps) if step.wrote(address, size))
        return next((self.image.place(step.address) for step in writers), None)

    def last_change(self, register: int) -> str:
        for step in reversed(self.steps):
            if NAMES[register] in step.changes:
                return f" It was set at {self.image.place(step.address)}."
        return ""


def diagnose(scene: Scene) -> Cause:
    for cause in (_lost, _refused, _division, _overflow, _access):
        if found := cause(scene):
            return found if isinstance(found, tuple) else (errors.Crash, found)
    return errors.Crash, "the CPU refused this instruction."


def _lost(scene: Scene) -> Cause | str | None:
    """It is no longer running the program's code."""
    rip, last = scene.registers[RIP], scene.last
    if scene.ran_off:
        return (
            "it ran off the end of the code. A program must end with the exit system call "
            "(mov eax, 60 / xor edi, edi / syscall), and a routine with ret."
        )
    if not scene.lost:
        return None
    if last and last.instruction.mnemonic == "ret":
        return _bad_return(scene, last)
    section = scene.image.section_at(rip)
    if section and not section.executable:
        return (
            f"{scene.image.symbols.name(rip)} is in {section.name}, which is not executable. "
            "Code belongs after `section .text`."
        )
    what = "memory that is not executable" if scene.memory.region(rip) else "no memory at all"
    return f"it jumped to {rip:#x}, which is {what}."


def _bad_return(scene: Scene, ret: Step) -> Cause | str:
    routines = Routines(scene.image, scene.memory)
    frame, symbol = scene.frames[0], scene.image.symbols.around(ret.address)
    if frame.entry is None and ret.address in routines.body(scene.image.entry):
        return (
            f"{scene.name(scene.image.entry)} ends with ret, but nothing called it, so there is "
            "nowhere to return to. End with the exit system call (mov eax, 60 / syscall)."
        )
    entry = frame.entry or (symbol.address if symbol else ret.address)
    depth = routines.body(entry).get(ret.address)
    extra = depth.rsp if depth and depth.rsp else (frame.slot or ret.before[RSP]) - ret.before[RSP]
    if extra:
        slip = "a push without its pop" if extra > 0 else "a pop without its push"
        return errors.StackImbalance, (
            f"{scene.name(entry)} reached ret with rsp {abs(extra)} bytes "
            f"{'below' if extra > 0 else 'above'} its return address: {slip}?"
        )
    if writer := scene.last_write(ret.before[RSP], 8):
        return f"{scene.name(entry)}'s return address was overwritten at {writer}."
    return f"ret went to {scene.registers[RIP]:#x}: the return address was overwritten."


def _refused(scene: Scene) -> Cause | str | None:
    """The instruction itself is the trouble."""
    fault, instruction = scene.fault, scene.instruction
    if fault.vector in (faults.BREAKPOINT, faults.DEBUG):
        return "it reached a breakpoint instruction, with no debugger to stop in."
    if instruction is None:
        invalid = fault.vector == faults.INVALID_OPCODE
        return "these bytes are no instruction: is it data in the code's way?" if invalid else None
    mnemonic, section = instruction.mnemonic, scene.image.section_at(instruction.address)
    if section and section.name == EXTERN_SECTION:
        name = scene.name(instruction.address)
        return f"it called {name}, which no file defines. Stand in for it: replace({name!r}, ...)."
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
        return errors.UnsupportedInstruction, f"this CPU has no instruction {mnemonic}."
    if mnemonic == "int":
        return f"Linux has no `{instruction.text}`; DOS and BIOS services do not exist here."
    control = any(operand[:2] in ("cr", "dr") for operand in instruction.operands)
    if control or mnemonic in _PRIVILEGED or mnemonic.startswith(("insb", "insw", "outs")):
        return f"only the kernel may use `{instruction.text}`."
    return None


def _division(scene: Scene) -> str | None:
    instruction, registers = scene.instruction, scene.registers
    if scene.fault.vector != faults.DIVIDE or instruction is None:
        return None
    operand = instruction.operands[0]
    if operand in PARTS:
        index, shift, bits = PARTS[operand]
        divisor, origin = registers[index] >> shift & (1 << bits) - 1, scene.last_change(index)
    else:
        bits, address = _WIDTHS[operand.split()[0]], instruction.operand_address(scene.machine)
        divisor = int.from_bytes(scene.memory.read(address, bits // 8), "little")
        operand, writer = (
            f"[{scene.image.symbols.name(address)}]",
            scene.last_write(address, bits // 8),
        )
        origin = f" It was written at {writer}." if writer else ""
    if not divisor:
        return f"division by zero: {operand} is 0.{origin}"
    if bits == 8:
        return f"the quotient does not fit in al: {instruction.text} divides all of ax."
    high, extend = _EXTENSIONS[bits]
    low, value = high.replace("d", "a"), registers[RDX] & (1 << bits) - 1
    is_signed = instruction.mnemonic == "idiv"
    if is_signed and signed(value, bits) == signed(registers[RAX], bits) >> bits:
        return f"the quotient does not fit in {low}: the most negative number divided by -1."
    return (
        f"the quotient does not fit in {low}. {instruction.mnemonic} divides {high}:{low}, and "
        f"{high} holds a stale {value:#x}.{scene.last_change(RDX)} "
        f"Put `{extend if is_signed else 'xor edx, edx'}` before it."
    )


def _overflow(scene: Scene) -> str | None:
    address, rsp = scene.fault.address, scene.registers[RSP]
    above = next((region for region in scene.memory.regions if region.start > address), None)
    if scene.memory.region(address) or not above or above.name != "stack":
        return None
    if above.start - address > 1 << 24 or scene.memory.region(rsp) not in (None, above):
        return None
    if rsp > above.start + PAGE:
        return None
    if len(scene.frames) < MAX_FRAMES:
        return "the stack is full: a loop that pushes and never pops, or a huge frame?"
    ((address, _),) = Counter(frame.address for frame in scene.frames).most_common(1)
    return f"the stack is full: endless recursion through {scene.name(address)}?"


def _access(scene: Scene) -> Cause | str | None:
    instruction, memory, address = scene.instruction, scene.memory, scene.fault.address
    if instruction is None:
        return None
    operands = range(len(instruction.addresses))
    if scene.fault.vector != faults.PAGE_FAULT:
        wild = (instruction.operand_address(scene.machine, which) for which in operands)
        address = next((each for each in wild if signed(each, 48) != signed(each)), 0)
        if not address:
            return None
    region, below = memory.region(address), memory.region((address & -PAGE) - 1)
    if region and region.access and not region.access & WRITE:
        section = scene.image.section_at(address)
        kind = "code" if region.access & EXECUTE else "read-only"
        return (
            f"it wrote to {scene.image.symbols.name(address)}, which is {kind}"
            f"{f' ({section.name})' if section else ''}. Variables belong in .data or .bss."
        )
    if not region and below and below.name.startswith("buffer"):
        past = address - below.end
        where = f"{past} bytes past" if past else "the first byte past"
        return errors.BufferOverrun, f"it reached {where} the end of {below.name}."
    if not region and below and below.name == "stack":
        return errors.CallerStackWritten, "it reached far above its own part of the stack."
    used = [r for each in instruction.addresses for r in each[:2] if r is not None]
    values = "".join(
        f" {NAMES[register]} is {scene.registers[register]:#x}.{scene.last_change(register)}"
        for register in dict.fromkeys(used)
    )
    hint = (
        "a null pointer, or a number used as an address" if address < PAGE else "nothing is there"
    )
    return f"it used the address {address:#x}: {hint}.{values}"
