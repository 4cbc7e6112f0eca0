"""Puts a crash report together: the cause, the source line, a backtrace, registers and steps."""

from __future__ import annotations

from harness.binary.elf import Image
from harness.errors import BufferOverrun, Crash, Error
from harness.explain import library
from harness.explain.backtrace import backtrace, describe, is_return_stub
from harness.explain.causes import diagnose
from harness.explain.lanes import usages
from harness.explain.numbers import lanes_reading
from harness.explain.scene import Scene
from harness.explain.wording import Wording
from harness.linux.traps import signal_for
from harness.machine.cpu import Machine
from harness.machine.registers import RSP
from harness.observe.handlers import signal_name

SHOWN_STEPS = 10


def explain(scene: Scene, subject: str = "", sequel: str = "") -> Error:
    """The error for a fault.

    `subject` names what crashed, if not the whole program. `sequel` is added after the cause.
    """
    kind, cause = diagnose(scene)
    call = library.users_call(scene)
    if call:
        # For an overrun of a test's buffer, the plain diagnosis says more than the arguments do.
        mistake = None if kind is BufferOverrun else library.mistake(scene, call)
        mistake = mistake or library.heap_damage(scene, call)
        cause = mistake or f"inside {library.this_call(scene, call)}, {cause}"
    elif scene.image.is_library(scene.culprit) and not _is_explained_without_a_call(scene):
        cause = (
            f"in the C library, outside any call of yours, {cause} If main had returned, did it "
            "leave rsp, rbx, rbp and r12-r15 as it found them? Strict mode checks that."
        )
    signal = signal_name(signal_for(scene.machine).number)
    title = f"{subject or scene.image.name} crashed ({signal}): {cause}{sequel}"
    return kind(_report(title, scene, call))


def _is_explained_without_a_call(scene: Scene) -> bool:
    """Python called the library itself, or the library called a `main` that is not code."""
    jumped_into_data = scene.fault.fetching and scene.image.section_at(scene.rip) is not None
    return scene.called_from_python or jumped_into_data


def explain_abort(scene: Scene, subject: str = "") -> Error:
    """The error for a program that has sent itself SIGABRT."""
    call = library.users_call(scene)
    cause = library.heap_damage(scene, call) if call else None
    cause = cause or "it aborted itself, as a failed assert or a check in libc does."
    title = f"{subject or scene.image.name} crashed (SIGABRT): {cause}"
    return Crash(_report(title, scene, call))


def _report(title: str, scene: Scene, call: library.LibraryCall | None) -> str:
    """For a crash inside a library `call`, the report shows the state at that call."""
    image, wording = scene.image, Wording(scene.image)
    place = call.site if call else scene.culprit
    lines = [title, "", *source(image, place)]
    if not image.lines.at(place):  # Show the nearest caller that has source, too.
        site = next((each.site for each in scene.calls if image.lines.at(each.site)), None)
        if site:
            lines += source(image, site, "called from")

    def add_section(heading: str, content: list[str]) -> None:
        if content:
            lines.extend(["", heading, *(f"  {line}" for line in content)])

    add_section("Backtrace", describe(image, scene.memory, scene.culprit, scene.calls))
    if call and call.step:
        registers = wording.registers(list(call.step.before))
        add_section(f"Registers at the call to {call.name}", registers)
    else:
        add_section("Registers", wording.registers(scene.registers))
    if not call:
        add_section("Vector registers", _vector_registers(scene))

    steps = scene.steps
    if call:
        steps = [step for step in steps if not image.is_library(step.address)]
    last = [line for step in steps[-SHOWN_STEPS:] for line in wording.step(step).split("\n")]
    if scene.instruction:
        last.append(f"{wording.head(scene.instruction)} <- here")
    add_section("Last instructions", last)
    return "\n".join(lines)


def _vector_registers(scene: Scene) -> list[str]:
    """A line for each vector register that the last few instructions have used, in its lanes."""
    done = [step.instruction for step in scene.steps[-SHOWN_STEPS:]]
    to_come = [scene.instruction] if scene.instruction else []
    lines = []
    for number, (size, lanes) in usages(done, to_come).items():
        name, size = (f"xmm{number}", 16) if size == 16 else (f"ymm{number}", 32)
        lines.append(f"{name:>5} {lanes_reading(size, lanes)(scene.machine.get(name))}")
    return lines


def source(image: Image, address: int, relation: str = "at") -> list[str]:
    """The lines of a message that give an address's place, and its source text if there is any."""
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
