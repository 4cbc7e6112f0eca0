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

INTEGER_LANES, FLOAT_LANES = (1, 2, 4, 8), (4, 8)  # in bytes
#: The function keys of most editors. With Shift they go backwards.
FUNCTION_KEYS = {"f5": "c", "f9": "b", "f10": "n", "f11": "s", "f12": "f"}
FUNCTION_KEYS |= {f"shift+{key}": letter.upper() for key, letter in FUNCTION_KEYS.items()}


class Screen(Protocol):
    """What a command can ask of the screen."""

    def start(self, command: Callable[[], Stop]) -> None: ...

    def ask(self, prompt: Prompt) -> None: ...

    def tell(self, text: str) -> None: ...


class Commands:
    """Carries out the keys, other than those that only move between or within the panes."""

    def __init__(self, panes: Panes, screen: Screen) -> None:
        self._panes, self._screen = panes, screen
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
            "p": self._ask_expression,
            "m": self._ask_memory,
            "x": partial(self._reformat, _next_style),
            "l": partial(self._reformat, _next_lane_size),
            "g": lambda: self._ask("Go to line, label or file:", self._go_to),
            "/": lambda: self._ask("Find:", self._find, [self._searched] if self._searched else []),
            "d": self._toggle_disassembly,
            "r": lambda: screen.start(self._debugger.restart),
            "enter": self.enter,
            "delete": self._remove,
            "backspace": self._remove,
        }

    def press(self, key: str) -> None:
        key = FUNCTION_KEYS.get(key, key)
        if key in self._actions:
            self._actions[key]()
        elif move := self._move(key.lower(), backwards=key.isupper()):
            self._screen.start(move)

    def _move(self, key: str, backwards: bool) -> Callable[[], Stop] | None:
        """The command for a key that moves the run, or None for any other key."""
        debugger, code = self._debugger, self._panes.code
        if key in ("s", "n", "i"):
            by_line = key != "i" and not code.disassembles
            return partial(debugger.step, over=key == "n", backwards=backwards, by_line=by_line)
        if key == "f":
            # Inside a library call, the frame on show is the user's. Finish only that call.
            level = 0 if self._view.level == debugger.own_level else self._view.level
            return partial(debugger.step_out, backwards, level)
        if key == "t" and code.where is not None:
            return partial(debugger.run_to, code.where, backwards)
        if key == "c":
            return partial(debugger.resume, backwards)
        return None

    def _ask(
        self, question: str, answer: Callable[[str], None], offers: list[str] | None = None
    ) -> None:
        """Prompt for text, with the program's names for Tab to complete."""
        symbols = self._debugger.image.symbols
        names = [*GENERAL, *(symbol.name for symbol in symbols.outer if not symbol.library)]
        names += [path.name for path in self._debugger.sources.files]
        self._screen.ask(Prompt(question, answer, offers or [], names))

    # Breakpoints

    def toggle_breakpoint(self) -> None:
        debugger, where = self._debugger, self._panes.code.where
        if where is None:
            return
        if isinstance(where, Line):
            where = debugger.sources.with_code(where)
        addresses = debugger.sources.addresses(where) if isinstance(where, Line) else [where]
        existing = debugger.breakpoints.at(*addresses)
        for point in existing:
            debugger.breakpoints.remove(point)
        if not existing:
            debugger.breakpoints.add(where if isinstance(where, Line) else debugger.name_of(where))

    def _ask_breakpoint(self) -> None:
        self._ask("Break at LINE or LABEL, if CONDITION:", self._add_breakpoint)

    def _add_breakpoint(self, text: str) -> None:
        """A condition with no place, such as `if eax < 0`, is for the cursor's line."""
        code, breakpoints = self._panes.code, self._debugger.breakpoints
        if text.startswith("if ") and code.where is not None:
            where = code.where if isinstance(code.where, Line) else hex(code.where)
            point = breakpoints.add(where, text.removeprefix("if "))
        else:
            point = breakpoints.add_typed(text, code.path)
        self._screen.tell(f"Breakpoint at {point}.")

    def _watch(self, value: Value, reads: bool = False) -> None:
        """Set a watchpoint, or remove it if it is there already."""
        for each in self._debugger.watchpoints:
            if (each.start, each.size, each.reads) == (value.address, value.size, reads):
                self._debugger.watchpoints.remove(each)
                self._screen.tell(f"{value.name} is no longer watched.")
                return
        self._debugger.watch(value, reads=reads)
        when = "is used" if reads else "changes"
        self._screen.tell(f"c and C now stop when {value.name} {when}.")

    def _remove(self) -> None:
        panes = self._panes
        if panes.active is panes.breakpoints:
            panes.breakpoints.delete()
        elif panes.active is panes.variables:
            panes.variables.delete()

    # Values

    def _inputs(self) -> list[Value]:
        """The values that the next instruction reads."""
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
        self._screen.start(partial(self._debugger.origin, value))

    def _ask_new_value(self, value: Value) -> None:
        def store(text: str) -> None:
            execution = self._debugger.execution
            had_future = execution.now < execution.furthest
            self._debugger.edit(value, text)
            self._view.level = self._debugger.shown_level
            self._screen.tell(
                "The history after this point has been discarded." if had_future else ""
            )

        self._ask(f"{value.name} =", store)

    def _ask_expression(self) -> None:
        self._ask("Show:", self._show, offers=[value.name for value in self._inputs()])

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
        values = [cell.value] if cell and cell.value else self._inputs()
        for value in values:
            may_be_pointer = value.length == 1 and value.element >= 4
            if may_be_pointer and execution.memory.region(value.bits):
                offers.append(value.register or self._debugger.name_of(value.bits))
            if value.address is not None:
                offers.append(self._debugger.name_of(value.address))
        self._ask("Memory at:", self._show_memory, offers)

    def _show_memory(self, text: str) -> None:
        self._panes.memory.follow(text)
        self._panes.activate(self._panes.memory)

    def _reformat(self, change: Callable[[Format, Value], Format]) -> None:
        """Change the selected value's format. With none selected, switch all to hex or back."""
        view, cell = self._view, self._panes.active.selected
        if cell is None or cell.value is None:
            view.default_format = Format("hex") if view.default_format == AUTO else AUTO
            return
        form = view.formats[cell.key] = change(cell.form, cell.value)
        lanes = f", in lanes of {8 * form.lane} bits" if form.lane else ""
        self._screen.tell(f"Shown as {form.style}{lanes}.")

    # Looking around

    def enter(self) -> None:
        """Do what Enter, or a double click, does in the active pane."""
        panes = self._panes
        if panes.active is panes.stack:
            self._view.level = panes.stack.level
            panes.code.scroll_to_stop()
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
        code.scroll_to_stop()
        self._panes.activate(code)


def _next_style(form: Format, _value: Value) -> Format:
    index = (STYLES.index(form.style) + 1) % len(STYLES)
    return form._replace(style=STYLES[index])


def _next_lane_size(form: Format, value: Value) -> Format:
    sizes = FLOAT_LANES if form.style == "float" else INTEGER_LANES
    return form._replace(lane=next((size for size in sizes if size > value.element), sizes[0]))
