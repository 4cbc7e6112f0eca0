"""The pane that shows memory at any address."""

from __future__ import annotations

from contextlib import suppress

from harness.debugger.screen import theme
from harness.debugger.screen.pane import VALUE_KEYS, Cell, Keys, Pane, Row, View, plain
from harness.debugger.screen.theme import Span
from harness.debugger.values import PRINTABLE, Format, Value
from harness.errors import Error
from harness.machine.memory import Region

ADDRESS_DIGITS = 6


class MemoryPane(Pane):
    """A hex dump. It follows an expression, such as `rsi`, from stop to stop."""

    title = "Memory"
    keys: Keys = (("m", "address"), *VALUE_KEYS)

    def __init__(self, view: View, number: int) -> None:
        super().__init__(view, number)
        self._expression = ""
        self._address = 0  # that the expression gave
        self._region: Region | None = None  # around it
        self._row_starts = range(0, 0, 8)  # the address of each row

    def follow(self, expression: str) -> None:
        """Show the memory at this expression. Raises an error if nothing can be read there now."""
        inspector = self.view.debugger.inspector
        inspector.memory_at(inspector.address(expression), element=1)
        self._expression, self._address = expression, 0

    def heading(self) -> list[Span]:
        return [(f" {self._expression} ", theme.DIM)]

    @property
    def _format(self) -> Format:
        return self.format_for("memory", Format("hex", 1))

    @property
    def _element_width(self) -> int:
        """The columns that one element needs."""
        style, lane = self._format
        return {"hex": 2 * lane, "binary": 8 * lane, "text": 4 * lane + 2}.get(style, 3 * lane + 1)

    def _row_bytes(self) -> int:
        """How many bytes fit in a row, which shows each once in its element and once as text."""
        lane, room = self._format.lane, self.columns - ADDRESS_DIGITS - 3
        for size in (32, 16, 8, 4):
            elements = size // lane
            if elements * (self._element_width + 1) + size <= room:
                return max(size, lane)
        return lane

    def prepare(self) -> None:
        debugger = self.view.debugger
        if not self._expression:
            variables = debugger.inspector.variables
            self._expression = debugger.name_of(variables[0].address) if variables else "rsp"
        address, row_bytes = 0, self._row_bytes()
        with suppress(Error):
            address = debugger.inspector.address(self._expression)
        region = debugger.execution.memory.region(address)
        has_moved = (address, region) != (self._address, self._region)
        if region and (has_moved or row_bytes != self._row_starts.step):
            # The rows cover the whole region, and one of them begins exactly at the address.
            self.top = self.cursor = (address - region.start) // row_bytes
            self._row_starts = range(address - self.top * row_bytes, region.end, row_bytes)
        self._address, self._region = address, region

    def row_count(self) -> int:
        return len(self._row_starts) if self._region else 1

    def make_row(self, index: int) -> Row:
        debugger, form = self.view.debugger, self._format
        start = self._row_starts[index] if self._region else self._address
        data = debugger.execution.memory.peek(start, self._row_starts.step)
        if not data:
            return Row([plain(f" nothing can be read at {start:#x}", theme.DIM)])
        digits = f"{start:0{ADDRESS_DIGITS}x}"
        cut = "…" if len(digits) > ADDRESS_DIGITS else " "
        cells = [plain(cut + digits[-ADDRESS_DIGITS:], theme.NAME)]
        for address in range(start, start + len(data) - form.lane + 1, form.lane):
            value = debugger.inspector.memory_at(address, element=form.lane)
            cells.append(self._cell(form.apply(value)))
        cells += [plain(" "), Cell([_as_character(byte) for byte in data])]
        if debugger.image.symbols.around(start):
            name = f"  {debugger.image.symbols.name(start)}"
            if sum(theme.width_of(cell.spans) for cell in cells) + len(name) <= self.columns:
                cells.append(plain(name, theme.DIM))
        return Row(cells)

    def _cell(self, value: Value) -> Cell:
        """Hex and binary are written with all their digits, and no prefix."""
        form, width = self._format, self._element_width
        cell = self.element_cell(value, "memory", form, width)
        if form.style not in ("hex", "binary"):
            return cell
        digits = f"{value.bits:x}" if form.style == "hex" else f"{value.bits:b}"
        _, style = cell.spans[-1]
        return cell._replace(spans=[(" ", theme.DIM), (digits.zfill(width), style)])


def _as_character(byte: int) -> Span:
    return (chr(byte), theme.STRING) if byte in PRINTABLE else ("·", theme.FAINT)
