"""The Textual application: it takes keys, runs commands, and keeps the screen up to date."""

from __future__ import annotations

import asyncio
import re
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import partial

from rich.style import Style
from textual import events
from textual.app import App, ComposeResult
from textual.geometry import Region

from harness.debugger.core import Debugger
from harness.debugger.screen import bars, layout, messages, theme
from harness.debugger.screen.commands import Commands
from harness.debugger.screen.pane import Keys, Pane, View
from harness.debugger.screen.panes import Panes
from harness.debugger.screen.prompt import Prompt
from harness.debugger.screen.terminal import typed_bytes
from harness.debugger.screen.theme import Span
from harness.debugger.stops import Reason, Stop
from harness.debugger.worker import Worker
from harness.errors import Error

QUICK_COMMAND = 0.1  # seconds; a command that takes longer is shown as running
FRAME_SECONDS = 1 / 30  # between updates of the screen while the program runs
MAX_TYPED_AHEAD = 64  # keys that are kept while the program runs
NO_NOTICE: Span = "", Style()

# The keys in the bottom row. As many of MORE_KEYS are shown as fit.
RUN_KEYS: Keys = [("s", "step"), ("n", "next"), ("c", "continue"), ("S", "back")]
MORE_KEYS: Keys = [("f", "finish"), ("C", "run back"), ("Tab", "panes"), ("z", "zoom")]
LAST_KEYS: Keys = [("?", "keys"), ("q", "quit")]


class DebuggerApp(App[None], inherit_bindings=False):
    """The whole screen. A command runs in the worker's thread, and the rest in Textual's."""

    CSS = f"Screen {{ background: {theme.PAPER}; overflow: hidden; }}"
    ENABLE_COMMAND_PALETTE = ALLOW_SELECT = False

    def __init__(self, debugger: Debugger, message: str = "", run_at_once: bool = False) -> None:
        super().__init__()
        self.debugger, self.worker = debugger, Worker(debugger)
        self.view = View(debugger, level=debugger.shown_level)
        self.panes = Panes(self.view)
        self._commands = Commands(self.panes, self)
        self._title_bar = bars.TitleBar(self._seek)
        self._message_bar = bars.Bar(theme.BAR)
        self._key_bar = bars.KeyBar(self.press)
        self._prompt: Prompt | None = None
        self._notice: Span = message, theme.BAD  # hides the stop's message until the next key
        self._report = message  # what `v` shows
        self._command: Future[Stop] | None = None
        self._has_new_stop = True  # that the panes have not yet scrolled to
        self._typed_ahead: deque[tuple[str, str | None]] = deque(maxlen=MAX_TYPED_AHEAD)
        self._run_at_once = run_at_once
        self._shown_version = -1  # of the transcript; -1 has it drawn again

    def compose(self) -> ComposeResult:
        yield from (self._title_bar, *self.panes.named.values(), self._message_bar, self._key_bar)

    def on_mount(self) -> None:
        self._ticker = self.set_interval(FRAME_SECONDS, self._tick, pause=True)
        if sys.platform != "win32":  # Restore the terminal on SIGTERM too.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.exit)
        self._update()
        if self._run_at_once:
            self.press("c")

    def on_resize(self, event: events.Resize) -> None:
        self.debugger.terminal.resize(layout.terminal_size(*event.size))
        self.call_later(self._update)

    # What commands can ask for

    def ask(self, prompt: Prompt) -> None:
        self._prompt = prompt

    def tell(self, text: str) -> None:
        self._notice = text, Style()

    def start(self, command: Callable[[], Stop]) -> None:
        """Run a command. If it is quick, the screen never shows it as running."""
        self._command = self.worker.start(command)
        if wait([self._command], QUICK_COMMAND).done:
            self._finish_command()
        else:
            self.view.busy = True
            self._ticker.resume()
            for pane in self.panes.named.values():
                pane.fade()

    def _finish_command(self) -> None:
        command, self._command = self._command, None
        assert command is not None
        panes, debugger = self.panes, self.debugger
        self._ticker.pause()
        debugger.transcript.show(debugger.execution.now)  # in case a tick has just drawn more
        if panes.terminal.typing:
            panes.activate(panes.code)
        self.view.busy = panes.terminal.typing = False
        self.view.level = debugger.shown_level
        self._has_new_stop = True
        with self._showing_errors():
            self._report = command.result().text
        self.view.reparse()

    def _tick(self) -> None:
        """Called for each frame while a command is running."""
        if self._command is None:
            return
        debugger, panes = self.debugger, self.panes
        if self._command.done():
            self._finish_command()
            self._update()
            while self._typed_ahead and not self.view.busy:
                self.press(*self._typed_ahead.popleft())
            return
        terminal = debugger.terminal
        if debugger.execution.now >= debugger.execution.furthest:  # It is not searching the past.
            debugger.transcript.show()
        if terminal.wants_keys and not panes.terminal.typing:
            panes.terminal.typing = True
            self._typed_ahead.clear()
            panes.activate(panes.terminal)
            self._shown_version = -1
        if panes.terminal.typing:
            panes.zoomed = debugger.transcript.screen.alternate
        if debugger.transcript.version != self._shown_version:
            self._shown_version = debugger.transcript.version
            self._update()
        self._title_bar.update(debugger, running=True)

    # Input

    def on_key(self, event: events.Key) -> None:
        event.prevent_default()
        event.stop()
        if self.panes.terminal.typing and event.key != "ctrl+c":
            self.debugger.terminal.type(typed_bytes(event))
        else:
            printable = event.character if event.is_printable else None
            self.press(printable or event.key, event.character)

    def on_paste(self, event: events.Paste) -> None:
        if self.panes.terminal.typing:
            self.debugger.terminal.type(re.sub(r"\r?\n", "\r", event.text).encode())
        elif self._prompt:
            self._prompt.press("paste", " ".join(event.text.split()))
            self._update()

    def on_pane_clicked(self, click: Pane.Clicked) -> None:
        if self.view.busy:
            return
        self._prompt, self._notice = None, NO_NOTICE
        self.panes.activate(click.pane)
        with self._showing_errors():
            if click.in_title:
                if click.twice:
                    self.panes.zoomed = not self.panes.zoomed
            elif click.pane is self.panes.code and click.column < self.panes.code.margin:
                self._commands.toggle_breakpoint()
            elif click.twice or click.pane is self.panes.stack:
                self._commands.enter()
        self._update()

    def _seek(self, moment: int) -> None:
        if not self.view.busy:
            self._prompt, self._notice = None, NO_NOTICE
            self.start(partial(self.debugger.seek, moment))
            self._update()

    def press(self, key: str, character: str | None = None) -> None:
        """`key` is a printable character, or Textual's name for another key."""
        if self.view.busy:
            if key in ("ctrl+c", "escape"):
                self._typed_ahead.clear()
                self.worker.pause()
            elif key == "q" and not self._typed_ahead:
                self.exit()
            else:
                self._typed_ahead.append((key, character))
            return
        if self._prompt and key not in ("enter", "escape", "ctrl+c"):
            self._prompt.press(key, character)
            self._update_key_bar(self.size.width)  # Typing changes nothing else.
            return
        self._notice = NO_NOTICE
        with self._showing_errors():
            if self._prompt:
                self._close_prompt(self._prompt, accept=key == "enter")
            else:
                self._run_key(key)
        self._update()

    def _close_prompt(self, prompt: Prompt, accept: bool) -> None:
        self._prompt = None
        if accept and prompt.text:
            prompt.answer(prompt.text)

    def _run_key(self, key: str) -> None:
        """Act on a key while the program is stopped and no prompt is open."""
        panes = self.panes
        if panes.active is panes.page:
            if not panes.page.move(key):
                panes.activate(panes.code)
        elif key in ("q", "ctrl+q"):
            self.exit()
        elif key == "ctrl+c":
            self.tell("The program is not running. q quits.")
        elif key in ("?", "f1"):
            panes.page.open_help()
            panes.activate(panes.page)
        elif key == "v":
            panes.page.open_report(self._report or "There is no message.")
            panes.activate(panes.page)
        elif not panes.press(key):
            self._commands.press(key)

    @contextmanager
    def _showing_errors(self) -> Iterator[None]:
        try:
            yield
        except Error as error:
            self._notice, self._report = (str(error), theme.BAD), str(error)

    # Output

    def _update(self) -> None:
        """Place and draw everything."""
        width, height = self.size
        panes, is_running = self.panes, self.view.busy
        program_fills_screen = panes.zoomed and panes.active is panes.terminal
        has_message = not program_fills_screen and panes.active is not panes.page
        message = self._message(width, height) if has_message else []
        title_rows = 0 if program_fills_screen else 1
        message_top = height - 1 - len(message)

        self._title_bar.put(Region(0, 0, width, title_rows))
        self._message_bar.put(Region(0, message_top, width, len(message)))
        self._key_bar.put(Region(0, height - 1, width, 1))
        panes.area = Region(0, title_rows, width, max(1, message_top - title_rows))
        panes.update(has_new_stop=self._has_new_stop and not is_running)
        if not is_running:
            self._has_new_stop = False
            if has_message:  # The selected value is known only now that the panes are drawn.
                message = self._message(width, height, with_selection=True)

        self._title_bar.update(self.debugger, is_running)
        self._message_bar.show(message)
        self._update_key_bar(width)

    def _update_key_bar(self, width: int) -> None:
        panes = self.panes
        if self._prompt:
            self._key_bar.prompt(self._prompt.spans(width))
        elif self.view.busy:
            self._key_bar.update(optional=[], required=[("Ctrl-C", "pause")])
        elif panes.active is panes.page:
            self._key_bar.update(optional=panes.page.keys, required=[])
        elif panes.active is panes.code:
            self._key_bar.update([*RUN_KEYS, *panes.code.keys, *MORE_KEYS], required=LAST_KEYS)
        else:
            self._key_bar.update([*panes.active.keys, *RUN_KEYS, *MORE_KEYS], required=LAST_KEYS)

    def _message(self, width: int, height: int, with_selection: bool = False) -> list[list[Span]]:
        """The rows below the panes: what has happened, and then what the next instruction will
        do.
        """
        debugger, stop = self.debugger, self.debugger.stop
        if self.view.busy:
            if not self.panes.terminal.typing:
                return [[], []]
            return [[(" The program is waiting, and what you type goes to it.", theme.NOTICE)], []]
        text, style = self._notice
        if not text:
            text = stop.text
            style = theme.BAD if stop.is_failure else theme.NOTICE
            if stop.reason is Reason.BREAKPOINT and not text:
                text = "Stopped at a breakpoint."
        rows = messages.paragraph(text, style, width, most=max(1, height // 6))
        rows = rows or [messages.remark(debugger)]
        cell = self.panes.active.selected if with_selection else None
        if cell and cell.value:
            return [*rows, messages.value_line(debugger, cell.value)]
        return [*rows, messages.preview_line(debugger, self.view.default_format)]
