"""The crash report."""

from __future__ import annotations

from harness.binary.elf import Image
from harness.errors import BufferOverrun, Crash, Error
from harness.explain import library
from harness.explain.backtrace import backtrace, describe, is_return_stub
from harness.explain.causes import diagnose
from harness.explain.scene import Describe, Scene
from harness.explain.wording import Wording
from harness.linux.traps import signal_for
from harness.machine.cpu import Machine
from harness.machine.operands import VECTOR, Register
from harness.machine.registers import RSP
from harness.observe.handlers import signal_name
from harness.running.history import Past

SHOWN_STEPS = 10


def explain(
    past: Past, subject: str = "", sequel: str = "", describe: Describe | None = None
) -> Error:
    """`subject` is the routine that was called, if this was not a whole run."""
    scene = Scene(past, describe)
    kind, cause = diagnose(scene)
    if call := library.users_call(scene):
        mistake = None if kind is BufferOverrun else library.mistake(scene, call)
        mistake = mistake or library.heap_damage(scene, call)
        cause = mistake or f"inside {library.this_call(scene, call)}, {cause}"
    elif scene.image.is_library(scene.culprit) and not scene.called:
        cause = (
            f"in the C library, outside any call of yours, {cause} If main had returned, did it "
            "leave rsp, rbx, rbp and r12-r15 as it found them? Strict mode checks that."
        )
    signal = signal_name(signal_for(scene.machine).number)
    return kind(
        _report(f"{subject or past.image.name} crashed ({signal}): {cause}{sequel}", scene, call)
    )


def explain_abort(past: Past, subject: str = "") -> Error:
    scene = Scene(past)
    call = library.users_call(scene)
    cause = library.heap_damage(scene, call) if call else None
    cause = cause or "it aborted itself, as a failed assert or a check in libc does."
    return Crash(_report(f"{subject or past.image.name} crashed (SIGABRT): {cause}", scene, call))


def _report(title: str, scene: Scene, call: library.LibraryCall | None) -> str:
    """In a library, the place, the registers and the instructions are those of the user's call."""
    image, wording = scene.image, Wording(scene.image)
    shown = [step for step in scene.steps if not (call and image.is_library(step.address))]
    steps = [line for step in shown[-SHOWN_STEPS:] for line in wording.step(step).split("\n")]
    if scene.instruction:
        steps.append(f"{wording.head(scene.instruction)} <- here")
    heading, registers = "Registers", scene.registers
    if call and call.step:
        heading, registers = f"Registers at the call to {call.name}", list(call.step.before)
    sections = {
        "Backtrace": describe(image, scene.memory, scene.culprit, scene.calls),
        heading: wording.registers(registers),
        "Vector registers": [] if call else _vector_registers(scene),
        "Last instructions": steps,
    }
    place = call.site if call else scene.culprit
    parts = [title, "", *source(image, place)]
    if not image.lines.at(place):  # The nearest line of the user's says more.
        sites = (each.site for each in scene.calls if image.lines.at(each.site))
        parts += source(image, site, "called from") if (site := next(sites, None)) else []
    for heading, lines in sections.items():
        parts += ["", heading, *(f"  {line}" for line in lines)] if lines else []
    return "\n".join(parts)


def _vector_registers(scene: Scene) -> list[str]:
    """Those that the last few instructions used, at their widest, with the highest bytes first."""
    instructions = [step.instruction for step in scene.steps[-SHOWN_STEPS:]]
    instructions += [scene.instruction] if scene.instruction else []
    sizes: dict[int, int] = {}
    for instruction in instructions:
        for operand in instruction.operands:
            if isinstance(operand, Register) and operand.kind == VECTOR and operand.number < 16:
                sizes[operand.number] = max(operand.size, sizes.get(operand.number, 0))
    lines = []
    for number, size in sorted(sizes.items()):
        name, size = (f"xmm{number}", 16) if size == 16 else (f"ymm{number}", 32)
        lines.append(f"{name:>5} {scene.machine.get(name).to_bytes(size, 'big').hex(' ', 8)}")
    return lines


def source(image: Image, address: int, relation: str = "at") -> list[str]:
    line = image.lines.at(address)
    text = [f"    {line.text}"] if line and line.text else []
    return [f"  {relation} {image.place(address)}", *text]


def users_source(machine: Machine, image: Image, address: int) -> list[str]:
    """Like `source`, but for an address in the C library it shows the user's call."""
    if image.is_library(address):
        for call in backtrace(image, machine.memory, address, machine.registers[RSP]):
            if not image.is_library(call.site) and not is_return_stub(machine.memory, call.site):
                return source(image, call.site, "in the C library, called from")
    return source(image, address)
