"""All the panes: which is active, which fills the screen, and where each one is."""

from __future__ import annotations

from textual.geometry import Region

from harness.debugger.screen import layout
from harness.debugger.screen.code import CodePane
from harness.debugger.screen.lists import BreakpointPane, PagePane
from harness.debugger.screen.memory import MemoryPane
from harness.debugger.screen.pane import Pane, View
from harness.debugger.screen.registers import RegisterPane, VectorPane
from harness.debugger.screen.stack import StackPane
from harness.debugger.screen.terminal import TerminalPane
from harness.debugger.screen.variables import VariablePane


class Panes:
    """The set of panes. They share `area`, unless the active one is zoomed to fill it."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.code, self.registers = CodePane(view, 1), RegisterPane(view, 2)
        self.stack, self.variables = StackPane(view, 3), VariablePane(view, 4)
        self.memory, self.terminal = MemoryPane(view, 5), TerminalPane(view, 6)
        self.vectors, self.breakpoints = VectorPane(view, 7), BreakpointPane(view, 8)
        self.page = PagePane(view)
        self.named: dict[str, Pane] = {
            "code": self.code,
            "registers": self.registers,
            "stack": self.stack,
            "variables": self.variables,
            "memory": self.memory,
            "terminal": self.terminal,
            "vectors": self.vectors,
            "breakpoints": self.breakpoints,
            "page": self.page,
        }
        self.active: Pane = self.code
        self.zoomed = False
        self.area = Region()
        self._tab = "variables"  # the one of layout.TABS that was picked last
        self._wants: dict[str, int] = {}  # each pane's `wanted_rows`

    def activate(self, pane: Pane) -> None:
        if pane is not self.active:
            self.active, self.zoomed = pane, False
        if self._active_name in layout.TABS:
            self._tab = self._active_name

    @property
    def _active_name(self) -> str:
        return next(name for name, pane in self.named.items() if pane is self.active)

    def press(self, key: str) -> bool:
        """Act on a key that moves between the panes, or within one. Returns False for any other."""
        numbered = {str(pane.number): pane for pane in self.named.values() if pane.number}
        if key in numbered:
            self.activate(numbered[key])
        elif key in ("tab", "shift+tab"):
            shown = [pane for pane in numbered.values() if pane.place.area]
            order = list(numbered.values()) if len(shown) < 2 else shown
            index = order.index(self.active) if self.active in order else 0
            self.activate(order[(index + (1 if key == "tab" else -1)) % len(order)])
        elif key == "z":
            self.zoomed = not self.zoomed
        elif key == "escape":
            if self.active is self.code:
                self._tab = "variables"
                self.code.scroll_to_stop()
            self.active, self.zoomed = self.code, False
        else:
            return self.active.move(key)
        return True

    def update(self, has_new_stop: bool = False) -> None:
        """Place the panes and draw them. While the program runs, only its terminal is drawn."""
        live = {"terminal": self.terminal} if self.view.busy else self.named
        for name, pane in live.items():
            self._wants[name] = pane.wanted_rows()
        regions = layout.arrange(self.area, self._wants, self._tab)
        if "vectors" in regions and "vectors" in live:  # Its width does not depend on its height.
            self._wants["vectors"] = self.vectors.wanted_rows_at(regions["vectors"].width)
            regions = layout.arrange(self.area, self._wants, self._tab)
        if self.zoomed or self._active_name not in regions:
            regions = {self._active_name: self.area}
        for name, pane in self.named.items():
            region = regions.get(name, Region())
            is_resized = region.size != pane.place.size
            pane.put(region)
            pane.active = pane is self.active
            pane.is_stale = pane.is_stale or has_new_stop
            if name in live and name in regions:
                pane.update(is_resized)
