"""Holding Ctrl-C back while the program's state is half changed."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` wraps this in enums, at five times the cost
from collections.abc import Iterator
from contextlib import contextmanager
from threading import current_thread, main_thread
from typing import Any


class InterruptsHeld:
    """Within this `with` block, SIGINT's handler is called only by `deliver`, or at the end."""

    def __init__(self) -> None:
        self._handler: Any = None
        self._held: tuple[int, Any] | None = None
        self._is_holding = True

    def __enter__(self) -> InterruptsHeld:
        handler = _signal.getsignal(_signal.SIGINT)
        if callable(handler) and current_thread() is main_thread():  # No other is interrupted.
            self._handler = handler
            _signal.signal(_signal.SIGINT, self._on_interrupt)
        return self

    def __exit__(self, *_: object) -> None:
        if self._handler:
            _signal.signal(_signal.SIGINT, self._handler)
            self.deliver()

    def _on_interrupt(self, number: int, frame: Any) -> None:
        self._held = number, frame
        if not self._is_holding:
            self.deliver()

    def deliver(self) -> None:
        """Call this where an exception does no harm."""
        if self._held:
            held, self._held = self._held, None
            self._handler(*held)

    @contextmanager
    def allowed(self) -> Iterator[None]:
        """For the user's own code, which may take any time."""
        self._is_holding = False
        try:
            self.deliver()
            yield
        finally:
            self._is_holding = True
