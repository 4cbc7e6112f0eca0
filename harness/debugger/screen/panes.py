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
        self._tab = "variables"
        self._wants: dict[str, int] = {}

    def activate(self, pane: Pane) -> None:
        self.active, self.zoomed = pane, self.zoomed and pane is self.active
        tabs = (name for name in layout.TABS if self.named[name] is pane)
        self._tab = next(tabs, self._tab)

    def press(self, key: str) -> bool:
        """Returns whether it is a key for moving between the panes, or in one."""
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
                self.code.arrive()
            self.active, self.zoomed = self.code, False
        else:
            return self.active.move(key)
        return True

    def update(self, arrived: bool = False) -> None:
        """While the program runs, all but its terminal stay as they were drawn."""
        live = [self.terminal] if self.view.busy else self.named.values()
        self._wants |= {
            name: pane.wanted_rows() for name, pane in self.named.items() if pane in live
        }
        regions = layout.arrange(self.area, self._wants, self._tab)
        name = next(name for name, pane in self.named.items() if pane is self.active)
        if self.zoomed or name not in regions:
            regions = {name: self.area}
        for name, pane in self.named.items():
            resized = regions.get(name, Region()).size != pane.place.size
            pane.put(regions.get(name, Region()))
            pane.active = pane is self.active
            pane.is_stale |= arrived
            if pane in live and name in regions:
                pane.update(resized)
