"""Where each pane goes, on a terminal of any size."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from textual.geometry import Region

# The least width of the screen for each layout. In less than the first, only one column fits.
TWO_NARROW_COLUMNS, TWO_FULL_COLUMNS, THREE_COLUMNS = 70, 110, 170
# The width of the registers' column, when it is the narrow one of two or the middle one of three.
NARROW_SIDE, MIDDLE = 36, 52
# The least height of the panes' area for each of these.
HEIGHT_FOR_MEMORY, HEIGHT_FOR_TALL_REGISTERS = 36, 34
ANY_ROWS = 1000  # for a pane that can fill any height
TABS = ("variables", "memory", "breakpoints")  # On a small screen they share one place.


class _Slot(NamedTuple):
    """A pane's claim to rows in a column, its title included."""

    pane: str
    least: int
    most: int = ANY_ROWS
    share: int = 1  # its weight, when the rows that are left over are shared out


_Column = tuple[Region, list[_Slot]]
_CODE = _Slot("code", least=7, share=3)
_REGISTERS = _Slot("registers", least=10, most=10)  # two to a row
_TALL_REGISTERS = _Slot("registers", least=19, most=19)  # one to a row


def terminal_size(width: int, height: int) -> tuple[int, int]:
    """The size of the program's terminal: the whole screen, less two rows for a title and keys."""
    return max(width, 20), max(height - 2, 4)


def arrange(area: Region, wants: Mapping[str, int], tab: str) -> dict[str, Region]:
    """The region of each pane, by name. A pane that finds no room is left out.

    `wants` has the rows that each pane could fill, and `tab` is the one of TABS last picked.
    """
    make_columns = _small_layout if area.width < TWO_FULL_COLUMNS else _large_layout
    regions: dict[str, Region] = {}
    for column, slots in make_columns(area, wants, tab):
        regions |= _stacked(column, slots)
    return regions


def _optional(wants: Mapping[str, int], slot: _Slot) -> list[_Slot]:
    """The slot, made no larger than its pane can fill; or nothing if the pane is empty."""
    if not wants[slot.pane]:
        return []
    rows = wants[slot.pane] + 1  # with the title
    return [slot._replace(least=min(slot.least, rows), most=min(slot.most, rows))]


def _small_layout(area: Region, wants: Mapping[str, int], tab: str) -> list[_Column]:
    """Two columns, and below them the panes that need the whole width."""
    rows = area.height // 5
    terminal_rows = rows if wants["vectors"] else rows + 1
    below = _optional(wants, _Slot("vectors", least=rows, most=rows))
    below += _optional(wants, _Slot("terminal", least=terminal_rows, most=terminal_rows))
    top, bottom = area.split_horizontal(area.height - sum(slot.most for slot in below))
    side_width = NARROW_SIDE if area.width >= TWO_NARROW_COLUMNS else 0
    left, right = top.split_vertical(area.width - side_width)
    tabbed = _Slot(tab, least=4, share=2)
    under_code = _optional(wants, tabbed) if tab == "variables" else [tabbed]
    stack = _Slot("stack", least=3)
    return [(left, [_CODE, *under_code]), (right, [_REGISTERS, stack]), (bottom, below)]


def _large_layout(area: Region, wants: Mapping[str, int], tab: str) -> list[_Column]:
    """Two or three columns of full height."""
    main = [_CODE, *_optional(wants, _Slot("vectors", least=3, most=9))]
    main += _optional(wants, _Slot("terminal", least=6, most=area.height // 3, share=2))
    variables = _optional(wants, _Slot("variables", least=4, share=2))
    breakpoints = _optional(wants, _Slot("breakpoints", least=3, most=7))
    stack = _Slot("stack", least=5)
    if area.width < THREE_COLUMNS:
        right_width = max(50, area.width * 4 // 9)
        left, right = area.split_vertical(area.width - right_width)
        shows_memory = area.height >= HEIGHT_FOR_MEMORY or tab == "memory"
        memory = [_Slot("memory", least=4, most=9)] if shows_memory else []
        return [(left, main), (right, [_REGISTERS, stack, *variables, *memory, *breakpoints])]
    right_width = max(48, area.width * 3 // 10)
    left, rest = area.split_vertical(area.width - MIDDLE - right_width)
    middle, right = rest.split_vertical(MIDDLE)
    registers = _TALL_REGISTERS if area.height >= HEIGHT_FOR_TALL_REGISTERS else _REGISTERS
    lists = [*variables, *breakpoints, _Slot("memory", least=4)]
    return [(left, main), (middle, [registers, stack]), (right, lists)]


def _stacked(column: Region, slots: list[_Slot]) -> dict[str, Region]:
    """Share a column's rows between its slots, from the top down."""
    heights: dict[_Slot, int] = {}
    spare = column.height if column.width else 0
    # Each slot gets its least, if that still fits. The first takes what there is.
    for slot in slots:
        if slot.least <= spare or (spare and not heights):
            heights[slot] = min(slot.least, spare)
            spare -= heights[slot]
    # Each row that is left goes to the slot that is smallest for its share.
    for _ in range(spare if heights else 0):
        growing = [slot for slot, height in heights.items() if height < slot.most] or slots[:1]
        heights[min(growing, key=lambda slot: heights[slot] / slot.share)] += 1
    regions, y = {}, column.y
    for slot, height in heights.items():
        regions[slot.pane] = Region(column.x, y, column.width, height)
        y += height
    return regions
