"""The requests that read or change a stopped program: frames, variables, memory and code."""

from __future__ import annotations

import base64
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from harness.debugger import listing
from harness.debugger.core import Debugger
from harness.debugger.dap.connection import Json
from harness.debugger.inspector import GENERAL, MAX_READ
from harness.debugger.values import AUTO, Format, Value
from harness.errors import UsageError
from harness.machine.instruction import Instruction
from harness.machine.registers import FLAGS, MASK
from harness.observe.variables import Variables

#: Lists a part of what is inside a scope, an array, a struc or a vector: the values by name.
Children = Callable[[slice], dict[str, Value]]

MAX_INSTRUCTIONS = 10_000
STACK_WORDS = 256  # that are listed of one frame
#: The ways in which a vector can be opened.
_LANES = {f"i{8 * size}": Format("signed", size) for size in (1, 2, 4, 8)}
_LANES |= {f"f{8 * size}": Format("float", size) for size in (4, 8)}


def source_of(path: Path) -> Json:
    return {"name": path.name, "path": str(path)}


class Data:
    """Each public method answers the request of its name. Make a new object at each stop.

    The editor refers to a *container* (a scope, array, struc or vector) by a number from 1 up.
    """

    def __init__(self, debugger: Debugger, first_line: int) -> None:
        self._debugger, self._inspector = debugger, debugger.inspector
        self._first_line = first_line  # 0 or 1, as the editor counts
        self._containers: list[Children] = []

    def _reference(self, children: Children) -> int:
        """Register a container, and return its number."""
        self._containers.append(children)
        return len(self._containers)

    def _place(self, address: int, key: str) -> Json:
        """The source file, under `key`, and the line of an address. Empty if it has no source."""
        line = self._debugger.sources.line_at(address)
        if line is None:
            return {}
        return {key: source_of(line.path), "line": line.number - 1 + self._first_line}

    def stack_trace(self, arguments: Json) -> Json:
        frames = [
            {
                "id": level + 1,
                "name": frame.name,
                "line": 0,
                "column": 1,
                "instructionPointerReference": hex(frame.address),
                **(self._place(frame.address, "source") or {"presentationHint": "subtle"}),
            }
            for level, frame in enumerate(self._debugger.frames)
        ]
        shown = frames[_page(arguments.get("startFrame", 0), arguments.get("levels"))]
        return {"stackFrames": shown, "totalFrames": len(frames)}

    def scopes(self, arguments: Json) -> Json:
        """The top-level containers of the editor's list of variables."""
        level = max(arguments.get("frameId", 1), 1) - 1
        x87 = [f"st{n}" for n in range(self._debugger.execution.x87_depth)]
        scopes: dict[str, Children] = {
            "Registers": partial(self._registers, [*GENERAL, "rip"]),
            "Variables": self._variables,
            "Flags": partial(self._registers, list(FLAGS)),
            "Stack frame": partial(self._stack, level),
            "Vectors": partial(self._registers, [*(f"ymm{n}" for n in range(16)), *x87]),
        }
        return {
            "scopes": [
                {"name": name, "variablesReference": self._reference(children), "expensive": False}
                for name, children in scopes.items()
            ]
        }

    def _registers(self, names: Sequence[str], part: slice) -> dict[str, Value]:
        return {name: self._inspector.register(name) for name in names[part]}

    def _variables(self, part: slice) -> dict[str, Value]:
        return {each.name: self._inspector.listed(each) for each in self._inspector.variables[part]}

    def _stack(self, level: int, part: slice) -> dict[str, Value]:
        debugger = self._debugger
        roles = debugger.stack.roles(debugger.frames[level])
        words = debugger.stack.words(debugger.frames)[level][:STACK_WORDS][part]
        place = self._inspector.formatter.place
        return {
            f"[{place(at)}] {roles.get(at, '')}".strip(): self._inspector.memory_at(at, element=8)
            for at in words
        }

    def _elements(self, array: Value, part: slice) -> dict[str, Value]:
        array = self._inspector.read_again(array)
        return {f"[{index}]": array.part(index) for index in range(array.length)[part]}

    def _members(self, struc: Value, _part: slice) -> dict[str, Value]:
        return self._inspector.read_again(struc).members()

    def _lane_views(self, vector: Value, part: slice) -> dict[str, Value]:
        vector = self._inspector.read_again(vector)
        return {name: form.apply(vector) for name, form in [*_LANES.items()][part]}

    def _describe(self, value: Value, arguments: Json, is_vector: bool = False) -> Json:
        """The fields that the protocol's Variable and its result of `evaluate` have in common."""
        form = Format("hex") if (arguments.get("format") or {}).get("hex") else AUTO
        formatter = self._inspector.formatter
        text = f"{formatter.text(value, form)} {formatter.hint(value)}".strip()
        kind = AUTO.type_name(value)
        described: Json = {"value": text, "type": kind, "variablesReference": 0}
        if is_vector:
            described["variablesReference"] = self._reference(partial(self._lane_views, value))
        elif value.fields:
            described["variablesReference"] = self._reference(partial(self._members, value))
            described["type"] = "struc"
        elif value.length > 1:
            described["variablesReference"] = self._reference(partial(self._elements, value))
            described |= {"indexedVariables": value.length, "type": f"{kind}[{value.length}]"}
        if value.address is not None:
            described["memoryReference"] = hex(value.address)
        elif value.length == 1 and self._debugger.execution.memory.region(value.bits):
            described["memoryReference"] = hex(value.bits)
        return described

    def _container(self, arguments: Json) -> Children:
        if not 0 < arguments["variablesReference"] <= len(self._containers):
            raise UsageError("the program has moved since those variables were listed")
        return self._containers[int(arguments["variablesReference"]) - 1]

    def variables(self, arguments: Json) -> Json:
        list_children = self._container(arguments)
        children = list_children(_page(arguments.get("start", 0), arguments.get("count")))
        if arguments.get("filter") == "named":  # as against indexed, such as [3]
            children = {name: value for name, value in children.items() if name[0] != "["}
        return {
            "variables": [
                {"name": name, "evaluateName": value.name}
                | self._describe(value, arguments, is_vector=name.startswith("ymm"))
                for name, value in children.items()
            ]
        }

    def value_named(self, arguments: Json) -> Value:
        """The value that a request names: one under a container, or an expression."""
        name = arguments["name"]
        if not arguments.get("variablesReference"):
            return self._inspector.evaluate(name)
        list_children = self._container(arguments)
        index = name.removeprefix("[").removesuffix("]")
        if index.isdecimal():  # Do not list the whole of an array, which may be huge.
            return list_children(_page(int(index), 1))[name]
        return list_children(slice(None))[name]

    def set_variable(self, arguments: Json) -> Json:
        target = self.value_named(arguments)
        self._debugger.edit(target, arguments["value"])
        return self._describe(self._inspector.read_again(target), arguments)

    def set_expression(self, arguments: Json) -> Json:
        return self.set_variable({"name": arguments["expression"], "value": arguments["value"]})

    def evaluate(self, arguments: Json) -> Json:
        """A variable's name gives what `program[name]` gives."""
        text, image = arguments["expression"].strip(), self._debugger.image
        value = self._inspector.evaluate(text)
        is_vector = len(value.data) >= 16 and not value.address
        described = self._describe(value, arguments, is_vector)
        result = described.pop("value")
        if image.symbols.is_label(text) and value.address and not arguments.get("format"):
            result = repr(Variables(image, self._debugger.execution.memory)[text])
        return {"result": result, **described}

    # Memory and code

    def read_memory(self, arguments: Json) -> Json:
        address, count = _address(arguments), min(arguments["count"], MAX_READ)
        data = self._debugger.execution.memory.peek(address, max(count, 0))
        encoded = base64.b64encode(data).decode()
        return {"address": hex(address), "data": encoded, "unreadableBytes": count - len(data)}

    def write_memory(self, arguments: Json) -> Json:
        address, data = _address(arguments), base64.b64decode(arguments["data"])
        self._debugger.store(address, data)
        return {"bytesWritten": len(data)}

    def disassemble(self, arguments: Json) -> Json:
        """The editor needs exactly as many as it asks for, so each byte that is not code counts as
        one invalid instruction."""
        first, count = arguments.get("instructionOffset", 0), arguments["instructionCount"]
        if abs(first) + count > MAX_INSTRUCTIONS:
            raise UsageError(f"at most {MAX_INSTRUCTIONS:,} instructions can be listed at a time")
        execution, address = self._debugger.execution, _address(arguments)
        found: list[tuple[int, Instruction | None]] = []

        # A negative `first` asks for instructions before the address.
        lowest = address
        while len(found) < -first:
            earlier = listing.instructions_before(execution, lowest)
            if earlier:
                lowest = earlier[0].address
                found[:0] = [(each.address, each) for each in earlier]
            else:
                lowest = max(lowest - 1, 0)
                found.insert(0, (lowest, None))

        start = len(found) + first
        while len(found) < start + count:
            is_code = self._inspector.may_be_code(address)
            instruction = execution.instruction(address) if is_code else None
            found.append((address, instruction))
            address = instruction.end if instruction else address + 1
        return {"instructions": [self._instruction(*each) for each in found[start : start + count]]}

    def _instruction(self, address: int, instruction: Instruction | None) -> Json:
        if instruction is None:
            return {"address": hex(address), "instruction": "??", "presentationHint": "invalid"}
        return {
            "address": hex(address),
            "instruction": listing.text_of(self._debugger.execution, instruction),
            "instructionBytes": instruction.code.hex(" "),
            "symbol": self._debugger.image.symbols.label(address),
            **self._place(address, "location"),
        }


def _page(start: int, count: int | None) -> slice:
    """In the protocol, a count of 0 or none means all the rest."""
    return slice(start, start + count if count else None)


def _address(arguments: Json) -> int:
    return (int(arguments["memoryReference"], 0) + int(arguments.get("offset", 0))) & MASK
