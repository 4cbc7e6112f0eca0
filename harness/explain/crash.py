"""The crash report."""

from __future__ import annotations

from harness.binary.elf import Image
from harness.errors import Crash, Error
from harness.explain.backtrace import describe
from harness.explain.causes import diagnose
from harness.explain.scene import Scene
from harness.explain.wording import Wording
from harness.linux.traps import signal_for
from harness.observe.handlers import signal_name
from harness.running.history import Past

SHOWN_STEPS = 10


def explain(past: Past, subject: str = "", sequel: str = "") -> Error:
    """`subject` is the routine that was called, if this was not a whole run."""
    scene = Scene(past)
    kind, cause = diagnose(scene)
    signal = signal_name(signal_for(scene.machine).number)
    return kind(report(f"{subject or past.image.name} crashed ({signal}): {cause}{sequel}", scene))


def explain_abort(past: Past) -> Error:
    cause = "it aborted itself, as a failed assert or a check in libc does."
    return Crash(report(f"{past.image.name} crashed (SIGABRT): {cause}", Scene(past)))


def report(title: str, scene: Scene) -> str:
    image, wording = scene.image, Wording(scene.image)
    steps = [line for step in scene.steps[-SHOWN_STEPS:] for line in wording.step(step).split("\n")]
    if scene.instruction:
        steps.append(f"{wording.head(scene.instruction)} <- here")
    sections = {
        "Backtrace": describe(image, scene.memory, scene.culprit, scene.calls),
        "Registers": wording.registers(scene.registers),
        "Last instructions": steps,
    }
    parts = [title, "", *source(image, scene.culprit)]
    if not image.lines.at(scene.culprit):  # In a library: the nearest line of the user's says more.
        sites = (call.site for call in scene.calls if image.lines.at(call.site))
        parts += source(image, site, "called from") if (site := next(sites, None)) else []
    for heading, lines in sections.items():
        parts += ["", heading, *(f"  {line}" for line in lines)] if lines else []
    return "\n".join(parts)


def source(image: Image, address: int, relation: str = "at") -> list[str]:
    line = image.lines.at(address)
    text = [f"    {line.text}"] if line and line.text else []
    return [f"  {relation} {image.place(address)}", *text]
