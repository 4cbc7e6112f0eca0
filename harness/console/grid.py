"""The cells of a terminal: pyte's screen, made to behave as xterm and tmux do.

The public methods override pyte's, or add what it lacks. Each carries out one control sequence.
"""

import copy
import unicodedata
from collections import defaultdict, deque
from functools import partial
from typing import Any

import pyte
from pyte import charsets, modes
from pyte.screens import Char, Margins, StaticDefaultDict, wcwidth

BLANK = Char(" ")
MAX_MARKS = 8  # combining marks on one character

ERASE_TO_END, ERASE_FROM_START, ERASE_ALL = range(3)  # in `CSI n J` and `CSI n K`

# Private modes, by the numbers that a program sends.
COLUMNS_132 = 3
SAVED_CURSOR = {1048, 1049}
ALTERNATE_SCREEN = {47, 1047, 1049}


def _blank_rows() -> dict[int, StaticDefaultDict[int, Char]]:
    """Unlike pyte's own rows, these can be pickled."""
    return defaultdict(partial(StaticDefaultDict, BLANK))


class Grid(pyte.Screen):
    """The cells, the cursor and the modes. At `x == columns` the cursor is about to wrap."""

    def __init__(self, columns: int, rows: int, scrollback: int = 0) -> None:
        self.answers: list[str] = []
        #: The latest rows that have left the top of the main screen, as plain text.
        self.scrollback: deque[str] = deque(maxlen=scrollback)
        super().__init__(columns, rows)

    def reset(self) -> None:
        super().reset()
        self.buffer = _blank_rows()
        #: While the alternate screen shows: the main screen's rows, and its cursor's row.
        self.hidden_main: dict[int, StaticDefaultDict[int, Char]] | None = None
        self.hidden_row = 0
        self.drew_wide = False  # whether any character has taken two cells
        self.saved_cursors = {"main": copy.copy(self.cursor), "alternate": copy.copy(self.cursor)}
        self.g1_charset = charsets.LAT1_MAP

    @property
    def is_plain(self) -> bool:
        """Whether no mode, scrolling region or character set changes what text and moves do."""
        charset = self.g1_charset if self.charset else self.g0_charset
        inserts_or_adds_returns = modes.IRM in self.mode or modes.LNM in self.mode
        has_region = self._region() != (0, self.lines - 1)
        return not inserts_or_adds_returns and not has_region and charset == charsets.LAT1_MAP

    def write_process_input(self, data: str) -> None:
        self.answers.append(data)

    def report_device_status(self, mode: int = 0) -> None:
        """A cursor that is about to wrap is reported in the last column."""
        x = self.cursor.x
        self.ensure_hbounds()
        super().report_device_status(mode)
        self.cursor.x = x

    def draw(self, data: str) -> None:
        wraps = modes.DECAWM in self.mode
        if wraps and modes.IRM not in self.mode:
            text = data.translate(self.g1_charset if self.charset else self.g0_charset)
            if text.isascii() and text.isprintable():
                self._draw_ascii(text)
                return
        for char in data:
            width = wcwidth(char)
            if width == 0:
                self._combine(char)
            elif 0 < width <= self.columns:
                if self.cursor.x + width > self.columns:
                    self.cursor.x = self.columns if wraps else self.columns - width
                self.drew_wide |= width > 1
                super().draw(char)
                if not wraps:
                    self.ensure_hbounds()

    def _draw_ascii(self, text: str) -> None:
        """Draw plain text a row at a time, which is many times as fast as pyte's way."""
        cursor = self.cursor
        cells = {char: cursor.attrs._replace(data=char) for char in set(text)}
        drawn = 0
        while drawn < len(text):
            if cursor.x >= self.columns:
                self.carriage_return()
                self.linefeed()
            part = text[drawn : drawn + self.columns - cursor.x]
            self.buffer[cursor.y].update(enumerate(map(cells.__getitem__, part), cursor.x))
            self.dirty.add(cursor.y)
            cursor.x += len(part)
            drawn += len(part)

    def _combine(self, mark: str) -> None:
        """Add a combining mark, such as an accent, to the character before the cursor."""
        line, x = self.buffer[self.cursor.y], self.cursor.x - 1
        if not line[x].data:  # This is the right half of a wide character.
            x -= 1
        if x >= 0 and len(line[x].data) <= MAX_MARKS:
            line[x] = line[x]._replace(data=unicodedata.normalize("NFC", line[x].data + mark))

    def next_line(self) -> None:
        self.index()
        self.carriage_return()

    def tab(self) -> None:
        if self.cursor.x < self.columns:
            super().tab()
            self.ensure_hbounds()

    def cursor_up(self, count: int | None = None) -> None:
        top = self._region().top
        self.cursor.y = max(self.cursor.y - (count or 1), top if self.cursor.y >= top else 0)
        self.ensure_hbounds()

    def cursor_down(self, count: int | None = None) -> None:
        bottom = self._region().bottom
        limit = bottom if self.cursor.y <= bottom else self.lines - 1
        self.cursor.y = min(self.cursor.y + (count or 1), limit)
        self.ensure_hbounds()

    def set_margins(self, top: int | None = None, bottom: int | None = None) -> None:
        super().set_margins(top or 1, bottom or self.lines)

    def _region(self) -> Margins:
        """The first and last row of the scrolling region."""
        return self.margins or Margins(0, self.lines - 1)

    def index(self) -> None:
        """Move down a row, and scroll at the bottom."""
        if self.cursor.y == self._region().bottom:
            if self.scrollback.maxlen and self.hidden_main is None and self._region().top == 0:
                row = self.buffer[0]
                last_written = max(row, default=0)
                self.scrollback.append("".join(row[x].data for x in range(last_written + 1)))
            self.scroll_up()
        else:
            self.cursor.y = min(self.cursor.y + 1, self.lines - 1)

    def reverse_index(self) -> None:
        if self.cursor.y == self._region().top:
            self.scroll_down()
        else:
            self.cursor.y = max(self.cursor.y - 1, 0)

    def scroll_up(self, count: int = 0) -> None:
        self._scroll(self._region().top, up=count or 1)

    def scroll_down(self, count: int = 0) -> None:
        self._scroll(self._region().top, up=-(count or 1))

    def delete_lines(self, count: int | None = None) -> None:
        self._scroll(self.cursor.y, up=count or 1)

    def insert_lines(self, count: int | None = None) -> None:
        self._scroll(self.cursor.y, up=-(count or 1))

    def _scroll(self, first: int, up: int) -> None:
        """Shift the rows from `first` to the scrolling region's end up, or if negative down."""
        top, bottom = self._region()
        if top <= first <= bottom:
            rows = range(first, bottom + 1)
            moved = [self.buffer[y + up] if y + up in rows else self._erased_row() for y in rows]
            self.buffer.update(zip(rows, moved, strict=True))

    def _erased(self) -> Char:
        return Char(" ", bg=self.cursor.attrs.bg)

    def _erased_row(self) -> StaticDefaultDict[int, Char]:
        return StaticDefaultDict(self._erased())

    def _erase(self, start: int, stop: int) -> None:
        columns = range(start, min(stop, self.columns))
        self.buffer[self.cursor.y].update(dict.fromkeys(columns, self._erased()))

    def erase_characters(self, count: int | None = None) -> None:
        self._erase(self.cursor.x, self.cursor.x + (count or 1))

    def erase_in_line(self, how: int = 0, private: bool = False) -> None:
        if how == ERASE_TO_END:
            self._erase(self.cursor.x, self.columns)
        elif how == ERASE_FROM_START:
            self._erase(0, self.cursor.x + 1)
        elif how == ERASE_ALL:
            self._erase(0, self.columns)

    def erase_in_display(self, how: int = 0, *args: Any, **kwargs: Any) -> None:
        whole_rows = {
            ERASE_TO_END: range(self.cursor.y + 1, self.lines),
            ERASE_FROM_START: range(self.cursor.y),
            ERASE_ALL: range(self.lines),
        }
        for y in whole_rows.get(how, ()):
            self.buffer[y] = self._erased_row()
        self.erase_in_line(how)

    def delete_characters(self, count: int | None = None) -> None:
        self._slide(left=count or 1)

    def insert_characters(self, count: int | None = None) -> None:
        self._slide(left=-(count or 1))

    def _slide(self, left: int) -> None:
        """Shift the cells from the cursor to its row's end to the left, or if negative right."""
        line, columns = self.buffer[self.cursor.y], range(self.cursor.x, self.columns)
        line.update({x: line[x + left] if x + left in columns else self._erased() for x in columns})

    @property
    def _showing(self) -> str:
        return "main" if self.hidden_main is None else "alternate"

    def save_cursor(self) -> None:
        self.saved_cursors[self._showing] = copy.copy(self.cursor)

    def restore_cursor(self) -> None:
        saved = self.saved_cursors[self._showing]
        self.cursor.x, self.cursor.y, self.cursor.attrs = saved.x, saved.y, saved.attrs
        self.ensure_hbounds()
        self.ensure_vbounds()

    def set_private_modes(self, *numbers: int) -> None:
        for number in numbers:
            if number in SAVED_CURSOR:
                self.save_cursor()
            if number in ALTERNATE_SCREEN and self.hidden_main is None:
                self.hidden_main, self.hidden_row = self.buffer, self.cursor.y
                self.buffer = _blank_rows()
            if number != COLUMNS_132:
                self.set_mode(number, private=True)
        self.margins = self._region()  # pyte needs them in origin mode

    def reset_private_modes(self, *numbers: int) -> None:
        for number in numbers:
            if number in ALTERNATE_SCREEN and self.hidden_main is not None:
                self.buffer, self.hidden_main = self.hidden_main, None
                self.saved_cursors["main"].y -= self._crop(self.hidden_row)
            if number in SAVED_CURSOR:
                self.restore_cursor()
            if number != COLUMNS_132:
                self.reset_mode(number, private=True)

    def resize(self, lines: int | None = None, columns: int | None = None) -> None:
        """Rows are dropped from below the cursor first, then from the top. Text is not reflowed."""
        size = (lines or self.lines, columns or self.columns)
        if size != (self.lines, self.columns):
            self.lines, self.columns = size
            self.margins = Margins(0, self.lines - 1)
            self.tabstops = set(range(8, self.columns, 8))
            self.cursor.y -= self._crop(self.cursor.y)
            self.ensure_hbounds()

    def _crop(self, kept_row: int) -> int:
        """Drop the cells that are off the screen. Returns how many rows left the top."""
        dropped = max(0, kept_row + 1 - self.lines)
        rows = {y - dropped: row for y, row in self.buffer.items() if 0 <= y - dropped < self.lines}
        self.buffer.clear()
        for y, row in rows.items():
            self.buffer[y].update({x: row[x] for x in range(self.columns)})
        return dropped
