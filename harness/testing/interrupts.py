"""Holding Ctrl-C back while the program's state is half changed."""

from __future__ import annotations

# The module `signal` wraps this one in enums, which makes each call five times as slow.
import _signal  # type: ignore[import-not-found]
from collections.abc import Iterator
from contextlib import contextmanager
from threading import current_thread, main_thread
from typing import Any


class InterruptsHeld:
    """Within this `with` block, Ctrl-C is put off until `deliver` is called or the block ends."""

    def __init__(self) -> None:
        self._handler: Any = None
        self._held: tuple[int, Any] | None = None  # the arguments for the original handler
        self._is_holding = True
        self._has_ended = False

    def __enter__(self) -> InterruptsHeld:
        handler = _signal.getsignal(_signal.SIGINT)
        # Python runs signal handlers only in the main thread.
        if callable(handler) and current_thread() is main_thread():
            self._handler = handler
            _signal.signal(_signal.SIGINT, self._on_interrupt)
        return self

    def __exit__(self, *_: object) -> None:
        if not self._handler:
            return
        # A trace is a generator, so its block may end at any time, in any thread, and before one
        # that began later. It then stays in the chain of handlers, and passes Ctrl-C straight on.
        self._has_ended = True
        is_installed = _signal.getsignal(_signal.SIGINT) == self._on_interrupt
        if is_installed and current_thread() is main_thread():
            _signal.signal(_signal.SIGINT, self._handler_to_restore())
        self._is_holding = False
        self.deliver()

    def _handler_to_restore(self) -> Any:
        """The previous handler, skipping those of blocks that have ended already."""
        previous = getattr(self._handler, "__self__", None)
        if isinstance(previous, InterruptsHeld) and previous._has_ended:
            return previous._handler_to_restore()
        return self._handler

    def _on_interrupt(self, number: int, frame: Any) -> None:
        self._held = number, frame
        if not self._is_holding:
            self.deliver()

    def deliver(self) -> None:
        """Raise KeyboardInterrupt if Ctrl-C has been pressed. Call this where that does no harm."""
        if self._held:
            held, self._held = self._held, None
            self._handler(*held)

    @contextmanager
    def allowed(self) -> Iterator[None]:
        """Let Ctrl-C through in this `with` block: it runs the user's code, which may take long."""
        self._is_holding = False
        try:
            self.deliver()
            yield
        finally:
            self._is_holding = True
