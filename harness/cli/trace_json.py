"""The records of `harness trace --json`, one JSON object to a line."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import cache

from harness.binary.elf import Image
from harness.explain.wording import Wording
from harness.machine.instruction import Instruction
from harness.observe.calltree import Call
from harness.observe.handlers import signal_name
from harness.observe.steps import Step
from harness.observe.strace import Delivered, Syscall


def _place(image: Image, address: int) -> dict[str, object]:
    """The fields that every record has."""
    line = image.lines.at(address)
    place: dict[str, object] = {
        "address": address,
        "symbol": image.symbols.name(address),
        "file": str(line.path) if line else None,
        "line": line.number if line else None,
    }
    if macro := image.lines.macro_at(address):
        place["macro"] = {"file": str(macro.path), "line": macro.number}
    return place


def step_records(image: Image, steps: Iterator[Step], wording: Wording) -> Iterator[str]:
    """There may be millions, so the numbers are formatted here, which is quicker than `json`."""

    @cache
    def fixed_fields(instruction: Instruction) -> str:
        """The start of the record, which is the same each time that the instruction runs."""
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
        yield f"{fixed_fields(instruction)}, {rest}}}"


def call_record(image: Image, call: Call) -> str:
    event = {"event": "return" if call.returns else "call", "depth": call.depth}
    state = {"frame": call.frame, "registers": call.values}
    return json.dumps(event | _place(image, call.entry) | state)


def syscall_record(image: Image, call: Syscall | Delivered) -> str:
    return json.dumps(_place(image, call.address) | call._asdict())
