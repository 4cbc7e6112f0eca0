"""Diagnoses of a program that has left its code: by a bad jump or return, or off the end."""

from __future__ import annotations

from harness import errors
from harness.explain.scene import Cause, Scene
from harness.machine.instruction import CALL, RETURN, Instruction
from harness.machine.operands import GENERAL, Immediate, Register
from harness.machine.registers import RAX, RBP, RBX, RSI, RSP
from harness.observe.steps import Step

EXIT, LEGACY_EXIT, MACOS_EXIT = 60, 1, 0x2000001  # system call numbers
_HOW_TO_EXIT = "the exit system call (mov eax, 60 / xor edi, edi / syscall)"


def left_the_code(scene: Scene) -> Cause:
    rip, last, symbols = scene.rip, scene.last_step, scene.image.symbols
    if not scene.is_lost:
        return None
    if last and last.instruction.flow == RETURN and (cause := _bad_return(scene, last)):
        return cause
    if scene.data_address is not None:
        return (
            f"it ran into {symbols.label(scene.data_address)}, which is data among the code, and "
            "took that for instructions. Data belongs after `section .data`."
        )
    if scene.ran_off_end:
        return f"it ran off the end of the code. {_how_to_end(scene)}"
    section = scene.image.section_at(rip)
    if section and not section.executable:
        return (
            f"{symbols.name(rip)} is in {section.name}, which is not executable. "
            "Code belongs after `section .text`."
        )
    what = "which is not executable" if scene.memory.region(rip) else "where there is no memory"
    origin = _target_origin(scene, last) if last else ""
    return f"it jumped to {rip:#x}, {what}.{origin}"


def interrupt_number(instruction: Instruction) -> int | None:
    """The operand of an `int`, or None for any other instruction."""
    match instruction.mnemonic, instruction.operands:
        case "int", (Immediate(number),):
            return number
    return None


def _how_to_end(scene: Scene) -> str:
    """Advice for code that has run off its end. It may have tried to exit in the wrong way."""
    if last := scene.last_step:
        number, is_syscall = last.before[RAX], last.instruction.mnemonic == "syscall"
        if interrupt_number(last.instruction) == 0x80 and number == EXIT:
            return "60 is exit only for `syscall`; for `int 0x80`, exit is 1."
        if is_syscall and number == MACOS_EXIT:
            return f"{MACOS_EXIT:#x} is exit only on macOS; on Linux, exit is 60."
        # For `syscall`, 1 is write. That takes rsi, while the 32-bit exit takes its status in ebx.
        meant_exit = scene.last_write_to(RBX) and not scene.last_write_to(RSI)
        if is_syscall and number == LEGACY_EXIT and meant_exit:
            return (
                "1 is exit only for `int 0x80`; for `syscall`, exit is 60, with the status in edi."
            )
    entry = scene.calls[0].entry if scene.calls else None
    if entry and scene.routine_name(entry) != "_start":
        return f"Is a `ret` missing at the end of {scene.routine_name(entry)}?"
    return f"A program must end with {_HOW_TO_EXIT}, and a routine with ret."


def _target_origin(scene: Scene, jump: Step) -> str:
    """A sentence on where an indirect jump or call found its target, or ""."""
    match jump.instruction.operands:
        case (Register(name, kind, number), *_) if kind == GENERAL:
            return f" That was in {name}.{scene.where_set(number)}"
    slot = next((access.address for access in jump.accesses if not access.writes), None)
    if slot is None:
        return ""
    section, name = scene.image.section_at(slot), scene.image.symbols.label(slot)
    is_routine = section and section.executable and scene.image.symbols.is_label(name)
    hint = f"; to go to {name} itself, leave out the brackets" if is_routine else ""
    return f" It read that address from [{name}]{hint}."


def _bad_return(scene: Scene, ret: Step) -> Cause:
    """The last instruction was a `ret`, and did not lead to code."""
    if unmatched := _return_without_call(scene, ret):
        return unmatched
    rsp, target = ret.before[RSP], ret.accesses[0].value
    entry, slot = _routine_that_returned(scene, ret) or (None, rsp)
    if entry and slot != rsp:
        extra = slot - rsp
        side = "below" if extra > 0 else "above"
        what = f"reached ret with rsp {abs(extra)} bytes {side} its return address"
        why = _imbalance(scene, entry, ret, extra)
        return errors.StackImbalance, f"{scene.routine_name(entry)} {what}: {why}"
    writer = scene.lookback.last_write(rsp, 8)
    if writer and writer.instruction.flow == CALL and writer.instruction.end == target:
        return None  # It returned to just after its call, but there is no code there.
    where = f" {scene.where_written(writer, rsp)}" if writer else ""
    if entry:
        return f"{scene.routine_name(entry)}'s return address was overwritten{where}."
    origin = f" That word of the stack was written{where}." if writer else ""
    return f"ret went to {target:#x}, which is not a return address.{origin}"


def _routine_that_returned(scene: Scene, ret: Step) -> tuple[int, int] | None:
    """The entry of the routine that a `ret` was meant to end, and the address of its return
    address. None if that is not certain."""
    if not scene.calls:
        return None
    call = next((call for call in scene.calls if call.slot == ret.before[RSP]), scene.calls[0])
    if call.entry and (call.seen or ret.address in scene.routines.body(call.entry)):
        return call.entry, call.slot
    return None


def _return_without_call(scene: Scene, ret: Step) -> str | None:
    """`_start` is not called, so it cannot return."""
    image = scene.image
    start = image.user_entry if scene.routine_name(image.user_entry) == "_start" else image.entry
    own_calls = [call for call in scene.calls if not image.is_library(call.site)]
    if own_calls or scene.called_from_python or ret.address not in scene.routines.body(start):
        return None
    name, first = scene.routine_name(ret.address), scene.routine_name(start)
    way = "" if name == first else f" ({first} jumped or fell into it)"
    return (
        f"{name} ends with ret, but nothing called it{way}, so there is nowhere to return to. "
        f"A program ends with {_HOW_TO_EXIT}."
    )


def _imbalance(scene: Scene, entry: int, ret: Step, extra: int) -> str:
    """Why a routine reached its `ret` with `extra` bytes too many on the stack."""
    body = scene.routines.body(entry)
    if ret.address not in body or body[ret.address].rsp != 0:
        return "a push without its pop?" if extra > 0 else "a pop without its push?"
    # Its own pushes and pops match, so the fault is in something that it called.
    for step in reversed(scene.steps[:-1]):
        instruction = step.instruction
        if _takes_rsp_from_rbp(instruction) and step.address in body:
            return f"it took rsp from rbp, which had changed.{scene.where_set(RBP, step)}"
        match instruction.mnemonic, instruction.operands:
            case "ret", (Immediate(size),):
                return f"did `ret {size}` at {scene.image.place(step.address)} remove too much?"
    return "something that it called left rsp changed."


def _takes_rsp_from_rbp(instruction: Instruction) -> bool:
    match instruction.mnemonic, instruction.operands:
        case ("leave", _) | ("mov", (Register("rsp"), Register("rbp"))):
            return True
    return False
