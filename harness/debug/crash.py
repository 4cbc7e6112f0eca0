"""The crash report."""

from __future__ import annotations

from itertools import groupby

from harness.binary.elf import Image
from harness.debug.backtrace import MAX_FRAMES, Frame
from harness.debug.causes import Scene, diagnose
from harness.debug.history import Past
from harness.debug.wording import Wording
from harness.errors import Error
from harness.linux.numbers import SIGNAL_NAMES
from harness.linux.traps import signal_for

SHOWN_STEPS, SHOWN_FRAMES = 10, 12


def explain(past: Past, subject: str = "") -> Error:
    """`subject` is the routine that was called, if this was not a whole run."""
    scene = Scene(*past.revisit())
    kind, cause = diagnose(scene)
    signal = SIGNAL_NAMES[signal_for(scene.machine).number]
    title = f"{subject or past.image.name} crashed (SIG{signal}): {cause}"
    return kind(report(title, scene))


def report(title: str, scene: Scene) -> str:
    image, wording = scene.image, Wording(scene.image)
    steps = [wording.step(step) for step in scene.steps[-SHOWN_STEPS:]]
    if scene.instruction:
        steps.append(f"{wording.head(scene.instruction)} <- here")
    sections = {
        "Backtrace": frames(image, scene.frames),
        "Registers": wording.registers(scene.registers),
        "Last instructions": steps,
    }
    parts = [title, "", *source(image, scene.culprit)]
    for heading, lines in sections.items():
        parts += ["", heading, *(f"  {line}" for line in lines)] if lines else []
    return "\n".join(parts)


def source(image: Image, address: int) -> list[str]:
    line = image.lines.at(address)
    text = [f"    {line.text}"] if line and line.text else []
    return [f"  at {image.place(address)}", *text]


def frames(image: Image, stack: list[Frame]) -> list[str]:
    lines = []
    for address, group in groupby(frame.address for frame in stack):
        times = len(list(group))
        lines.append(image.place(address) + (f", {times} times" if times > 1 else ""))
    cut = len(lines) > SHOWN_FRAMES or len(stack) >= MAX_FRAMES
    return lines[:SHOWN_FRAMES] + ["..."] * cut
