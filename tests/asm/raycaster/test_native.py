"""The native game, played from end to end in a real pty and in tmux."""

import os
import signal
from pathlib import Path

import pytest

from tests.support.pty import GAME, Terminal, Tmux

DUEL = "Duel\n\n########\n#>+..EK#\n########\n"
AMBUSH = "Ambush\n\n#####\n#.E.#\n#E>E#\n#.E.#\n#####\n"


@pytest.fixture
def level(tmp_path):
    def write(text):
        (tmp_path / "test.level").write_text(text)
        return tmp_path / "test.level"

    return write


def repeat(terminal, act, text):
    """Do something over and over, as auto-repeat would, until the screen says so."""
    terminal.until(lambda: text in terminal.text or act())


def test_a_door_a_kill_and_a_win_in_a_pty(level):
    with Terminal([GAME, level(DUEL)]) as terminal:
        terminal.expect("PRESS ANY KEY TO START")
        terminal.send("\r")
        terminal.expect("POS:01,01  ANG:000  HP:100")
        assert not any(terminal.memory("door_state"))
        terminal.send("e")
        terminal.until(lambda: any(terminal.memory("door_state")))
        repeat(terminal, lambda: terminal.send(" "), "KILLS:1/1")
        repeat(terminal, lambda: terminal.send("w"), "KEYS:1/1")
        terminal.until(lambda: terminal["victory_flag"])
        terminal.send("q")
        assert terminal.wait() == 0
        terminal.assert_restored()


def test_it_takes_little_memory():
    with Terminal([GAME], size=(240, 67), env={"COLORTERM": "truecolor"}) as terminal:
        terminal.until(lambda: terminal.output)  # Popen returns before the program is mapped.
        terminal.until(lambda: terminal["platform_fps"])
        for key in "\r" + "d" * 6 + "v" + "d" * 6:
            terminal.send(key)
            terminal.ticks(2)
        terminal.until(lambda: terminal["canvas_height"] == 67)
        status = Path(f"/proc/{terminal.pid}/smaps_rollup").read_text()
        assert int(status.partition("Rss:")[2].split()[0]) * 1024 < 2_000_000


def assert_back_at_the_shell(tmux, status):
    tmux.until(lambda: tmux.show("alternate_on") == "0")
    tmux.until(lambda: tmux.text.rstrip().endswith("ready>"))
    assert (tmux.show("cursor_flag"), tmux.show("wrap_flag")) == ("1", "1")
    tmux.press("echo status=$?", "Enter")
    tmux.expect(rf"ready> echo status=\$\?\nstatus={status}\n")


def test_a_door_a_kill_a_resize_and_a_suspension_in_tmux(level):
    with Tmux() as tmux:
        tmux.start(GAME, level(DUEL))
        tmux.expect("PRESS ANY KEY TO START")
        tmux.press("Enter")
        tmux.expect("►")  # the minimap

        tmux.resize(120, 40)
        tmux.expect(r"\A(.{120}\n){39}FPS:\d\d  POS:01,01")
        tmux.press("C-z")
        tmux.expect("Stopped")
        assert tmux.show("alternate_on") == "0"
        tmux.press("fg", "Enter")
        tmux.expect(r"\A(.{120}\n){39}FPS:\d\d  POS:01,01")

        tmux.expect(r"► \+\+")
        tmux.press("e")
        repeat(tmux, lambda: tmux.press("Space"), "KILLS:1/1")
        assert "► ++" not in tmux.text
        tmux.press("q")
        assert_back_at_the_shell(tmux, 0)


def test_a_death_a_retry_and_a_signal_in_tmux(level):
    with Tmux() as tmux:
        tmux.start(GAME, level(AMBUSH))
        tmux.expect("PRESS ANY KEY TO START")
        tmux.press("Enter")
        tmux.expect("HP:000.*GAME OVER")
        tmux.expect("PRESS Q TO QUIT")
        tmux.press("r")
        tmux.expect("HP:(?!000)")

        shell = tmux.show("pane_pid")
        os.kill(int(Path(f"/proc/{shell}/task/{shell}/children").read_text()), signal.SIGTERM)
        assert_back_at_the_shell(tmux, 1)
