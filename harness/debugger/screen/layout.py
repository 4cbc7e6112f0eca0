"""Where each pane goes, on a terminal of any size."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from textual.geometry import Region

TWO_FULL_COLUMNS, THREE_COLUMNS = 110, 170  # the widths from which these are used
NARROW_SIDE = 36
TABS = ("variables", "memory", "breakpoints")  # On a small screen they share one place.


class _Slot(NamedTuple):
    pane: str
    least: int  # rows, with its title
    most: int = 1000
    share: int = 1  # of the rows that are left over


def terminal_size(width: int, height: int) -> tuple[int, int]:
    """The program's terminal: the whole screen, but for a title and the keys."""
    return max(width, 20), max(height - 2, 4)


def arrange(area: Region, wants: Mapping[str, int], tab: str) -> dict[str, Region]:
    """`wants` has the rows that each pane could fill. A pane that finds no room is left out."""

    def slot(pane: str, least: int, most: int = 1000, share: int = 1) -> list[_Slot]:
        rows = wants[pane] + 1
        return [_Slot(pane, min(least, rows), min(most, rows), share)] if wants[pane] else []

    code, stack = _Slot("code", 7, share=3), _Slot("stack", 3)
    if area.width < TWO_FULL_COLUMNS:
        rows = area.height // 5
        below = slot("vectors", rows, rows) + slot("terminal", rows, rows + (not wants["vectors"]))
        top, bottom = area.split_horizontal(area.height - sum(each.most for each in below))
        side = NARROW_SIDE if area.width >= 70 else 0
        left, right = top.split_vertical(area.width - side)
        tabbed = slot(tab, 4, 1000, 2) if tab == "variables" else [_Slot(tab, 4, share=2)]
        columns = [
            (left, [code, *tabbed]),
            (right, [_Slot("registers", 10, 10), stack]),
            (bottom, [each._replace(least=each.most) for each in below]),
        ]
    else:
        main = [code, *slot("vectors", 3, 9), *slot("terminal", 6, area.height // 3, 2)]
        memory = _Slot("memory", 4)
        lists = [*slot("variables", 4, share=2), *slot("breakpoints", 3, 7)]
        if area.width < THREE_COLUMNS:
            left, right = area.split_vertical(area.width - max(50, area.width * 4 // 9))
            side_slots = [_Slot("registers", 10, 10), stack._replace(least=5), *lists]
            if area.height >= 36 or tab == "memory":
                side_slots.insert(3, memory._replace(most=9))
            columns = [(left, main), (right, side_slots)]
        else:
            left, rest = area.split_vertical(area.width - 52 - max(48, area.width * 3 // 10))
            middle, right = rest.split_vertical(52)
            rows = 19 if area.height >= 34 else 10
            registers = _Slot("registers", rows, rows)
            columns = [(left, main), (middle, [registers, stack]), (right, [*lists, memory])]
    return {pane: region for column in columns for pane, region in _stacked(*column).items()}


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
