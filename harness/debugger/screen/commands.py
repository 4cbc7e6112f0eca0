"""What each key does while the program is stopped."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Protocol

from harness.binary.lines import Line
from harness.debugger.breakpoints import Breakpoint
from harness.debugger.inspector import GENERAL
from harness.debugger.screen.panes import Panes
from harness.debugger.screen.prompt import Prompt
from harness.debugger.stops import Stop, Watchpoint
from harness.debugger.values import AUTO, STYLES, Format, Value
from harness.errors import UsageError

LANES = (1, 2, 4, 8)
#: The function keys of most editors. With Shift they go backwards.
FUNCTION_KEYS = {"f5": "c", "f9": "b", "f10": "n", "f11": "s", "f12": "f"}
FUNCTION_KEYS |= {f"shift+{key}": letter.upper() for key, letter in FUNCTION_KEYS.items()}


class Front(Protocol):
    """What a command can ask of the screen."""

    def start(self, command: Callable[[], Stop]) -> None: ...

    def ask(self, prompt: Prompt) -> None: ...

    def tell(self, text: str) -> None: ...


class Commands:
    def __init__(self, panes: Panes, front: Front) -> None:
        self._panes, self._front = panes, front
        self._view, self._debugger = panes.view, panes.view.debugger
        self._searched = ""
        self._actions: dict[str, Callable[[], None]] = {
            "b": self.toggle_breakpoint,
            "B": self._ask_breakpoint,
            "o": partial(self._with_value, "Where did it come from?", self._origin),
            "w": partial(self._with_value, "Stop when this changes:", self._watch),
            "W": partial(
                self._with_value, "Stop when this is used:", partial(self._watch, reads=True)
            ),
            "e": partial(self._with_value, "Change what?", self._ask_new_value),
            "p": lambda: self._ask("Show:", self._show, [each.name for each in self._inputs()]),
            "m": self._ask_memory,
            "x": partial(self._reformat, lanes=False),
            "l": partial(self._reformat, lanes=True),
            "g": lambda: self._ask("Go to line, label or file:", self._go_to),
            "/": lambda: self._ask("Find:", self._find, [self._searched] if self._searched else []),
            "d": self._toggle_disassembly,
            "r": lambda: front.start(self._debugger.restart),
            "enter": self.enter,
            "delete": self._remove,
            "backspace": self._remove,
        }

    def press(self, key: str) -> None:
        key = FUNCTION_KEYS.get(key, key)
        if key in self._actions:
            self._actions[key]()
        elif move := self._move(key.lower(), backwards=key.isupper()):
            self._front.start(move)

    def _move(self, key: str, backwards: bool) -> Callable[[], Stop] | None:
        debugger, code = self._debugger, self._panes.code
        if key in ("s", "n", "i"):
            by_line = key != "i" and not code.disassembles
            return partial(debugger.step, key == "n", backwards, by_line)
        if key == "f":
            level = self._view.level  # From inside a library call, it returns to that line.
            return partial(
                debugger.step_out, backwards, 0 if level == debugger.own_level else level
            )
        if key == "t" and code.where is not None:
            return partial(debugger.run_to, code.where, backwards)
        return partial(debugger.resume, backwards) if key == "c" else None

    def _ask(
        self, question: str, answer: Callable[[str], None], offers: list[str] | None = None
    ) -> None:
        symbols = self._debugger.image.symbols
        names = [*GENERAL, *(symbol.name for symbol in symbols.outer if not symbol.library)]
        names += [path.name for path in self._debugger.sources.files]
        self._front.ask(Prompt(question, answer, offers or [], names))

    # Breakpoints

    def toggle_breakpoint(self) -> None:
        debugger, where = self._debugger, self._panes.code.where
        if where is None:
            return
        if isinstance(where, Line):
            where = debugger.sources.with_code(where)
        addresses = debugger.sources.addresses(where) if isinstance(where, Line) else [where]
        there = debugger.breakpoints.at(*addresses)
        for point in there:
            debugger.breakpoints.remove(point)
        if not there:
            debugger.breakpoints.add(where if isinstance(where, Line) else debugger.name_of(where))

    def _ask_breakpoint(self) -> None:
        self._ask("Break at LINE or LABEL, if CONDITION:", self._add_breakpoint)

    def _add_breakpoint(self, text: str) -> None:
        """A condition alone is for the cursor's line."""
        code, breakpoints = self._panes.code, self._debugger.breakpoints
        if text.startswith("if ") and code.where is not None:
            where = code.where if isinstance(code.where, Line) else hex(code.where)
            point = breakpoints.add(where, text.removeprefix("if "))
        else:
            point = breakpoints.add_typed(text, code.path)
        self._front.tell(f"Breakpoint at {point}.")

    def _watch(self, value: Value, reads: bool = False) -> None:
        watchpoints = self._debugger.watchpoints
        same = [each for each in watchpoints if each[:3] == (value.address, value.size, reads)]
        if same:
            watchpoints.remove(same[0])
            self._front.tell(f"{value.name} is no longer watched.")
        else:
            self._debugger.watch(value, reads)
            when = "is used" if reads else "changes"
            self._front.tell(f"c and C now stop when {value.name} {when}.")

    def _remove(self) -> None:
        panes = self._panes
        if panes.active is panes.breakpoints:
            panes.breakpoints.delete()
        elif panes.active is panes.variables:
            panes.variables.delete()

    # Values

    def _inputs(self) -> list[Value]:
        return self._debugger.preview().inputs

    def _with_value(self, question: str, act: Callable[[Value], None]) -> None:
        """Act on the selected value, or else ask, and offer the next instruction's inputs."""
        cell = self._panes.active.selected
        if cell and cell.value:
            act(cell.value)
            return
        inputs = {value.name: value for value in self._inputs()}
        evaluate = self._debugger.inspector.evaluate
        self._ask(question, lambda text: act(inputs.get(text) or evaluate(text)), list(inputs))

    def _origin(self, value: Value) -> None:
        self._panes.activate(self._panes.code)
        self._front.start(partial(self._debugger.origin, value))

    def _ask_new_value(self, value: Value) -> None:
        def store(text: str) -> None:
            execution = self._debugger.execution
            had_future = execution.now < execution.furthest
            self._debugger.edit(value, text)
            self._view.level = self._debugger.shown_level
            self._front.tell("The run now goes on afresh from here." if had_future else "")

        self._ask(f"{value.name} =", store)

    def _show(self, text: str) -> None:
        inspector, panes = self._debugger.inspector, self._panes
        if all(symbol.name != text for symbol in inspector.variables):
            self._view.expressions[text] = inspector.parse(text)
        panes.activate(panes.variables)
        panes.update()
        panes.variables.go_to(text)

    def _ask_memory(self) -> None:
        cell, execution = self._panes.active.selected, self._debugger.execution
        offers = []
        for value in [cell.value] if cell and cell.value else self._inputs():
            if value.length == 1 and value.element >= 4 and execution.memory.region(value.bits):
                offers.append(value.register or self._debugger.name_of(value.bits))
            if value.address is not None:
                offers.append(self._debugger.name_of(value.address))
        self._ask("Memory at:", self._show_memory, offers)

    def _show_memory(self, text: str) -> None:
        self._panes.memory.follow(text)
        self._panes.activate(self._panes.memory)

    def _reformat(self, lanes: bool) -> None:
        """Go on to the selected value's next format. With none selected, all turn to hex."""
        view, cell = self._view, self._panes.active.selected
        if cell is None or cell.value is None:
            view.default_format = Format("hex") if view.default_format == AUTO else AUTO
            return
        style, lane = cell.form
        if lanes:
            sizes = (4, 8) if style == "float" else LANES
            lane = next((size for size in sizes if size > cell.value.element), sizes[0])
        else:
            style = STYLES[(STYLES.index(style) + 1) % len(STYLES)]
        view.formats[cell.key] = Format(style, lane)
        self._front.tell(f"Shown as {style}" + (f", in lanes of {8 * lane} bits." if lane else "."))

    # Looking around

    def enter(self) -> None:
        panes = self._panes
        if panes.active is panes.stack:
            self._view.level = panes.stack.level
            panes.code.arrive()
        elif panes.active is panes.variables:
            panes.variables.toggle_open()
        elif panes.active is panes.breakpoints:
            self._go_to_point(panes.breakpoints.point)

    def _go_to_point(self, point: Breakpoint | Watchpoint | None) -> None:
        if isinstance(point, Watchpoint):
            self._show_memory(hex(point.start))
        elif point and point.addresses:
            self._panes.code.go_to(point.addresses[0])
            self._panes.activate(self._panes.code)

    def _go_to(self, text: str) -> None:
        debugger, code = self._debugger, self._panes.code
        where = debugger.sources.parse_line(text, code.path) or debugger.inspector.address(text)
        if isinstance(where, int) and not debugger.inspector.may_be_code(where):
            self._show_memory(text)
            return
        code.go_to(where)
        self._panes.activate(code)

    def _find(self, text: str) -> None:
        self._searched = text
        self._panes.activate(self._panes.code)
        if not self._panes.code.find(text):
            raise UsageError(f"this file has no {text}")

    def _toggle_disassembly(self) -> None:
        code = self._panes.code
        code.disassembles = not code.disassembles
        code.arrive()
        self._panes.activate(code)
