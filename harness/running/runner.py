"""The former interface of the driver, for the modules that do not yet use `Run`."""

from __future__ import annotations

from collections.abc import Callable

from harness.errors import Error
from harness.machine.cpu import SLICE
from harness.running.observer import Stop
from harness.running.run import Limits, Run

__all__ = ["Limits", "Runner"]


class Runner(Run):
    before_serving: Callable[[], None] | None = None

    def execute(self, limit: int = SLICE) -> int:
        if self.advance(limit) is Stop.FINDING:
            self.serve()
        return self._cause

    def serve(self, stop: int | None = None) -> None:
        if self.before_serving:
            self.before_serving()
        super().serve()

    def run(self) -> None:
        self.finish()

    def crash(self) -> Error | None:
        from harness.explain.endings import crash_report

        return crash_report(self)
