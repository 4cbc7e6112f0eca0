"""`harness trace`."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import cache

from harness.binary.elf import Image
from harness.cli import launch, output
from harness.errors import UsageError
from harness.explain.wording import CYAN, DIM, GREEN, Wording
from harness.machine.decode import Instruction
from harness.observe.calltree import Call, calls
from harness.observe.handlers import signal_name
from harness.observe.steps import Step
from harness.observe.strace import Delivered, Syscall, syscalls
from harness.observe.trace import Window, trace
from harness.running.runner import Runner

MAX_INDENT = 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    output.add_arguments(parser)
    parser.add_argument("--routine", metavar="NAME", help="only this, and what it calls")
    parser.add_argument("--no-callees", action="store_true", help="not what it calls")
    parser.add_argument("--json", action="store_true", help="as JSON Lines")
    view = parser.add_mutually_exclusive_group().add_argument
    view("--writes", metavar="VARIABLE", help="only the instructions that write to it")
    view("--calls", action="store_true", help="the call tree, with arguments and results")
    view("--syscalls", action="store_true", help="the system calls, as strace shows them")


def main(options: argparse.Namespace) -> int:
    if options.no_callees and (options.calls or not options.routine):
        raise UsageError("--no-callees narrows --routine, in a trace of instructions")
    if options.syscalls and options.routine:
        raise UsageError("--syscalls cannot be narrowed to a routine")
    with ExitStack() as stack:
        stdout = stack.enter_context(output.own_stdout(options))
        runner = stack.enter_context(launch.launch(options, output.needs_own_screen(options)))
        lines = _lines(runner, options, Wording(runner.process.image, output.wants_colour(stdout)))
        file = stdout or stack.enter_context(output.create(options.output, options))
        output.skip_frames(runner, options.from_frame)
        runner.before_serving = file.flush  # The program may now print, or wait for ever.
        line = None
        for line in lines:
            file.write(line + "\n")
    if line is None:
        print(f"harness: {_absence(options)}", file=sys.stderr)
    return launch.conclude(runner)


def _absence(options: argparse.Namespace) -> str:
    """Why the trace is empty."""
    if options.writes:
        what = f"nothing wrote to {options.writes}"
        what += f" in {options.routine}" if options.routine else ""
    elif options.routine:
        what = f"{options.routine} was not entered"
    else:
        what = "there was nothing to show"
    return f"{what} from frame {options.from_frame} on" if options.from_frame else what


def _lines(runner: Runner, options: argparse.Namespace, wording: Wording) -> Iterable[str]:
    image = runner.process.image
    if options.syscalls:
        return (_syscall_json(image, c) if options.json else str(c) for c in syscalls(runner))
    if options.calls:
        tree = calls(runner, options.routine)
        return (_call_json(image, c) for c in tree) if options.json else _tree(image, tree, wording)
    steps = trace(runner, Window(options.routine, not options.no_callees, options.writes))
    if options.json:
        return _steps_json(image, steps, wording)
    return _steps(steps, wording, not runner.process.console.real_time)


def _steps(steps: Iterator[Step], wording: Wording, mark_frames: bool) -> Iterator[str]:
    frame = 0
    for step in steps:
        if mark_frames and step.frame != frame:
            frame = step.frame
            yield wording.paint(DIM, f"-- frame {frame}")
        yield wording.step(step)


def _tree(image: Image, tree: Iterator[Call], wording: Wording) -> Iterator[str]:
    """A call that makes none has its result on the same line."""
    held = ""
    try:
        for call in tree:
            indent = (
                "  " * call.depth if call.depth < MAX_INDENT else f"{call.depth:<{2 * MAX_INDENT}}"
            )
            name = wording.paint(CYAN, image.symbols.label(call.entry))
            if call.returns:
                result = wording.value(call.values["rax"]) if call.values else "(no return)"
                result = wording.paint(GREEN, result)
                line, held = f"{held or indent + name} -> {result}", ""
            else:
                values = ", ".join(
                    f"{r}={wording.value(value)}" for r, value in call.values.items()
                )
                line, held = held, f"{indent}{name}({values})"
            if line:
                yield line
    except Exception:
        yield from [held] * bool(held)
        raise
    yield from [held] * bool(held)


def _place(image: Image, address: int) -> dict[str, object]:
    line = image.lines.at(address)
    file, number = (str(line.path), line.number) if line else (None, None)
    return {"address": address, "symbol": image.symbols.name(address), "file": file, "line": number}


def _steps_json(image: Image, steps: Iterator[Step], wording: Wording) -> Iterator[str]:
    @cache
    def head(instruction: Instruction) -> str:
        text = {"instruction": wording.disassembly(instruction)}
        return json.dumps(_place(image, instruction.address) | text).removesuffix("}")

    for instruction, frame, _, changes, accesses, delivery in steps:
        registers = ", ".join([f'"{name}": {value}' for name, value in changes.items()])
        memory = ", ".join(
            [
                f'{{"access": "{"write" if writes else "read"}", "address": {address}, '
                f'"size": {size}, "value": {value}}}'
                for writes, address, size, value in accesses
            ]
        )
        rest = f'"frame": {frame}, "registers": {{{registers}}}, "memory": [{memory}]'
        if delivery:
            signal = {"name": signal_name(delivery.signal), "registers": delivery.changes}
            rest += f', "signal": {json.dumps(signal)}'
        yield f"{head(instruction)}, {rest}}}"


def _call_json(image: Image, call: Call) -> str:
    event = {"event": "return" if call.returns else "call", "depth": call.depth}
    return json.dumps(
        event | _place(image, call.entry) | {"frame": call.frame, "registers": call.values}
    )


def _syscall_json(image: Image, call: Syscall | Delivered) -> str:
    return json.dumps(_place(image, call.address) | call._asdict())
