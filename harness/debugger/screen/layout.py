"""Where each pane goes, on a terminal of any size."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from textual.geometry import Region

TWO_FULL_COLUMNS, THREE_COLUMNS = 110, 170  # the widths from which these are used
NARROW_SIDE, MIDDLE = 36, 52  # the widths of the registers' column
TABS = ("variables", "memory", "breakpoints")  # On a small screen they share one place.


class _Slot(NamedTuple):
    pane: str
    least: int  # rows, with its title
    most: int = 1000
    share: int = 1  # of the rows that are left over


_Column = tuple[Region, list[_Slot]]
_CODE = _Slot("code", 7, share=3)
_REGISTERS, _TALL_REGISTERS = _Slot("registers", 10, 10), _Slot("registers", 19, 19)


def terminal_size(width: int, height: int) -> tuple[int, int]:
    """The program's terminal: the whole screen, but for a title and the keys."""
    return max(width, 20), max(height - 2, 4)


def arrange(area: Region, wants: Mapping[str, int], tab: str) -> dict[str, Region]:
    """`wants` has the rows that each pane could fill. A pane that finds no room is left out."""

    arranger = _small if area.width < TWO_FULL_COLUMNS else _large
    columns = arranger(area, wants, tab)
    return {pane: region for column in columns for pane, region in _stacked(*column).items()}


def _optional(wants: Mapping[str, int], slot: _Slot) -> list[_Slot]:
    """No slot for a pane with nothing to show, and none that is larger than the pane can fill."""
    rows = wants[slot.pane] + 1
    return (
        [slot._replace(least=min(slot.least, rows), most=min(slot.most, rows))] if rows > 1 else []
    )


def _small(area: Region, wants: Mapping[str, int], tab: str) -> list[_Column]:
    """Two columns, over the panes that need the whole width."""
    rows = area.height // 5
    terminal_rows = rows if wants["vectors"] else rows + 1
    below = _optional(wants, _Slot("vectors", rows, rows))
    below += _optional(wants, _Slot("terminal", terminal_rows, terminal_rows))
    top, bottom = area.split_horizontal(area.height - sum(slot.most for slot in below))
    left, right = top.split_vertical(area.width - (NARROW_SIDE if area.width >= 70 else 0))
    tabbed = _Slot(tab, 4, share=2)
    under_code = _optional(wants, tabbed) if tab == "variables" else [tabbed]
    return [(left, [_CODE, *under_code]), (right, [_REGISTERS, _Slot("stack", 3)]), (bottom, below)]


def _large(area: Region, wants: Mapping[str, int], tab: str) -> list[_Column]:
    main = [_CODE, *_optional(wants, _Slot("vectors", 3, 9))]
    main += _optional(wants, _Slot("terminal", 6, area.height // 3, share=2))
    variables = _optional(wants, _Slot("variables", 4, share=2))
    breakpoints = _optional(wants, _Slot("breakpoints", 3, 7))
    stack = _Slot("stack", 5)
    if area.width < THREE_COLUMNS:
        left, right = area.split_vertical(area.width - max(50, area.width * 4 // 9))
        memory = [_Slot("memory", 4, 9)] if area.height >= 36 or tab == "memory" else []
        return [(left, main), (right, [_REGISTERS, stack, *variables, *memory, *breakpoints])]
    left, rest = area.split_vertical(area.width - MIDDLE - max(48, area.width * 3 // 10))
    middle, right = rest.split_vertical(MIDDLE)
    registers = _TALL_REGISTERS if area.height >= 34 else _REGISTERS
    lists = [*variables, *breakpoints, _Slot("memory", 4)]
    return [(left, main), (middle, [registers, stack]), (right, lists)]


def _stacked(column: Region, slots: list[_Slot]) -> dict[str, Region]:
    heights: dict[_Slot, int] = {}
    spare = column.height if column.width else 0
    for slot in slots:
        if slot.least <= spare or (spare and not heights):
            heights[slot] = min(slot.least, spare)
            spare -= heights[slot]
    for _ in range(spare if heights else 0):
        growing = [slot for slot, height in heights.items() if height < slot.most] or slots[:1]
        heights[min(growing, key=lambda slot: heights[slot] / slot.share)] += 1
    regions, y = {}, column.y
    for slot, height in heights.items():
        regions[slot.pane] = Region(column.x, y, column.width, height)
        y += height
    return regions
