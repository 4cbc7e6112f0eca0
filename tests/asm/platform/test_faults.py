"""What goes wrong around a terminal program, tried on the native game in a real pty."""

import contextlib
import os
import re
import select
import signal
import subprocess
import termios
import time
from pathlib import Path

import pytest

from tests.support.pty import (
    ANSWER,
    FRAME_BEGINS,
    FRAME_ENDS,
    GAME,
    QUESTION,
    Terminal,
    native,
)

HUD = r"FPS:\d\d  POS:\d\d,\d\d  ANG:(\d\d\d)  HP:\d\d\d"
TRUE_PIXELS = ["--look", "pixels", "--colors", "true"]


@contextlib.contextmanager
def started(*arguments, **options):
    with Terminal([GAME, *arguments], **options) as terminal:
        terminal.until(lambda: FRAME_ENDS in terminal.output)
        yield terminal


@contextlib.contextmanager
def playing(*arguments, **options):
    with started(*arguments, **options) as terminal:
        terminal.send("\r")
        terminal.until(lambda: terminal["tick_count"])
        yield terminal


def without_reading(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def settle(terminal, keys):
    """Type, and wait until the game has certainly read it all."""
    terminal.send(keys)
    terminal.until(lambda: not select.select([terminal.slave], [], [], 0)[0])
    terminal.ticks(2)


def stall(terminal):
    """Stop reading, and turn until the pty is full and the game is left with half a frame."""

    def stuck():
        terminal.send("d")
        return terminal["output_length"] and not select.select([], [terminal.slave], [], 0)[1]

    without_reading(stuck)


def test_raw_mode_and_quitting():
    with playing() as terminal:
        iflag, oflag, _, lflag, _, _, cc = termios.tcgetattr(terminal.slave)
        inputs = termios.BRKINT | termios.ICRNL | termios.INPCK | termios.ISTRIP | termios.IXON
        assert not iflag & inputs
        assert not oflag & termios.OPOST
        assert not lflag & (termios.ECHO | termios.ICANON | termios.IEXTEN | termios.ISIG)
        assert (cc[termios.VMIN], cc[termios.VTIME]) == (0, 0)
        terminal.send("Q")
        assert terminal.wait() == 0
        terminal.assert_restored()


@pytest.mark.parametrize("name", ["HUP", "INT", "QUIT", "PIPE", "TERM", "PWR", "SYS"])
def test_a_signal_restores_the_terminal(name):
    with playing() as terminal:
        terminal.signal(name)
        assert terminal.wait() == 1
        terminal.assert_restored()
        assert terminal.output.endswith(b"\x1b[?1049l")


@pytest.mark.parametrize("name", ["SEGV", "FPE", "ILL", "BUS"])
def test_a_crash_says_so_in_one_line(name):
    with playing() as terminal:
        terminal.signal(name)
        assert terminal.wait() == 1
        terminal.assert_restored()
        after = terminal.output.rpartition(b"\x1b[?1049l")[2].decode()
        assert re.fullmatch(rf"baremetal: crashed with SIG{name} at 0x[0-9a-f]+\r\n", after)


@pytest.mark.parametrize("keys", ["\x03", "\x1b[99;5u", "\x1b[1089::99;5u", "\x1b[1;\x03"])
def test_ctrl_c_quits(keys):
    with playing() as terminal:
        terminal.send(keys)
        assert terminal.wait() == 0
        terminal.assert_restored()


@pytest.mark.parametrize("how", ["\x1a", "\x1b[122;5u", signal.SIGTSTP])
def test_suspending_and_resuming(how):
    script = f"'{native(GAME)}'; echo halted; read line; fg"
    with Terminal(["sh", "-mc", script]) as terminal:
        terminal.expect("PRESS ANY KEY")
        children = Path(f"/proc/{terminal.pid}/task/{terminal.pid}/children")
        terminal.program, terminal.pid = GAME, int(children.read_text())
        terminal.send("\r")
        terminal.expect(HUD)
        if how is signal.SIGTSTP:
            os.kill(terminal.pid, how)
        else:
            terminal.send(how)
        terminal.until(lambda: b"halted" in terminal.output)
        terminal.assert_restored()
        ticks = terminal["tick_count"]
        time.sleep(0.4)

        terminal.resize(80, 24)  # the same size, on a blank display
        resumed = time.monotonic()
        terminal.send("\n")
        terminal.until(lambda: terminal["tick_count"] > ticks)
        assert terminal["tick_count"] - ticks <= (time.monotonic() - resumed) * 60 + 2
        terminal.expect(HUD)
        terminal.send("q")
        assert terminal.wait() == 0
        terminal.assert_restored()


def test_sigstop_and_a_shell_that_resets_the_terminal():
    with playing() as terminal:
        terminal.signal("STOP")
        os.waitpid(terminal.pid, os.WUNTRACED)
        termios.tcsetattr(terminal.slave, termios.TCSANOW, terminal.settings)
        terminal.resize(80, 24)
        terminal.signal("CONT")
        terminal.until(lambda: terminal.output.count(b"\x1b[?1049h") == 2)
        terminal.expect(HUD)
        terminal.send("q")
        assert terminal.wait() == 0
        terminal.assert_restored()


@pytest.mark.parametrize("shield", [signal.signal, signal.pthread_sigmask])
def test_a_closed_terminal_ends_it_even_without_sighup(shield):
    def deafen():
        if shield is signal.signal:
            shield(signal.SIGHUP, signal.SIG_IGN)
        else:
            shield(signal.SIG_BLOCK, [signal.SIGHUP])

    with started(preexec_fn=deafen) as terminal:
        terminal.hang_up()
        assert terminal.wait() == 1


def test_short_writes_never_cut_a_frame():
    def unblock():
        os.set_blocking(1, False)

    with playing(*TRUE_PIXELS, size=(240, 67), answers=False, preexec_fn=unblock) as terminal:
        for _ in range(3):
            stall(terminal)
            frames = terminal.output.count(FRAME_ENDS)
            while terminal.output.count(FRAME_ENDS) < frames + 2:
                terminal.send("a")
                terminal.pump(limit=777)
        terminal.send("q")
        assert terminal.wait() == 0
        assert not os.get_blocking(terminal.slave)  # as it was found

        frames = bytes(terminal.output).split(FRAME_BEGINS)[1:]
        whole = r"(?:\x1b\[[\d;]*[mHCDJ]|[^\x1b])*+\x1b\[\?2026l"
        assert all(re.fullmatch(whole, frame.decode()) for frame in frames[:-1])
        assert re.match(whole, frames[-1].decode())


def test_a_slow_link_drops_frames_and_stays_responsive():
    """The link swallows all it is given, as ssh does, and passes on 100 KB a second."""
    rate = 100_000
    with playing("--look", "blocks", size=(160, 50)) as terminal:
        terminal.expect(HUD)
        terminal.ticks(5)
        terminal.answers = False
        began, first = time.monotonic(), len(terminal.output)
        delivered, backlogs, ticks = first, [], terminal["tick_count"]
        while terminal["tick_count"] < ticks + 90:
            terminal.send("d")
            terminal.pump()
            time.sleep(0.005)
            now = time.monotonic()
            reached = min(len(terminal.output), delivered + int((now - began) * rate))
            since = max(first, delivered - len(QUESTION) + 1)
            terminal.send(ANSWER * terminal.output.count(QUESTION, since, reached))
            began, delivered = now, reached
            backlogs.append(len(terminal.output) - delivered)

        frames = [len(frame) for frame in terminal.output[first:].split(FRAME_BEGINS)]
        assert 1 < len(frames) < 80
        assert max(backlogs) + max(frames) < 0.3 * rate  # what a key waits for, and its frame


@pytest.mark.parametrize(("how", "status"), [("q", 0), ("\x03", 0), ("TERM", 1)])
def test_it_ends_though_the_reader_has_stalled(how, status):
    with playing(*TRUE_PIXELS, size=(240, 67), answers=False) as terminal:
        stall(terminal)
        ticks = terminal["tick_count"]
        without_reading(lambda: terminal["tick_count"] > ticks + 3)
        (terminal.signal if how == "TERM" else terminal.send)(how)
        assert terminal.process.wait(30) == status
        terminal.wait()
        terminal.assert_restored()


def test_tiny_sizes_get_a_notice_and_hold_the_game():
    with playing() as terminal:
        for size in [(1, 1), (2, 50), (200, 1), (19, 8), (20, 7)]:
            sent = len(terminal.output)
            terminal.resize(*size)
            terminal.until(lambda sent=sent: b"Too small" in terminal.output[sent:])
        terminal.expect("Too small *\nNeeds 20x8")
        ticks = terminal["tick_count"]
        terminal.ticks(3)
        assert terminal["tick_count"] == ticks

        terminal.resize(80, 24)
        terminal.expect(HUD)
        terminal.until(lambda: terminal["tick_count"] > ticks)


def test_a_size_of_zero_means_80_by_24():
    with playing(size=(0, 0)) as terminal:
        assert (terminal["text_columns"], terminal["text_rows"]) == (80, 24)


def painted(frame):
    """{row: columns} that a frame writes. At these sizes pyte would take seconds."""
    rows, row, column = {}, 0, 0
    for numbers, final, text in re.findall(r"\x1b\[([?\d;]*)(.)|([\n\b]|[^\x1b\n\b]+)", frame):
        if final == "H":
            row, column = (int(number or 1) - 1 for number in numbers.split(";"))
        elif final in ("C", "D"):
            column += int(numbers or 1) * (1 if final == "C" else -1)
        elif text == "\n":
            row += 1
        elif text == "\b":
            column -= 1
        elif text:
            rows.setdefault(row, set()).update(range(column, column + len(text)))
            column += len(text)
    return rows


@pytest.mark.parametrize(
    ("size", "columns", "rows"),
    [
        ((400, 120), range(400), range(120)),
        ((1000, 300), range(1000), range(300)),
        ((1124, 340), range(50, 1074), range(10, 330)),
        ((65535, 65535), range(32255, 33279), range(32607, 32927)),
    ],
)
def test_huge_sizes_are_drawn_in_full_or_centred(size, columns, rows):
    with playing(*TRUE_PIXELS) as terminal:
        terminal.send("p")
        terminal.expect("PAUSED")
        terminal.resize(*size)
        terminal.until(lambda: terminal.output.count(b"\x1b[2J") == 2)
        start = terminal.output.rfind(b"\x1b[2J")
        end = terminal.until(lambda: terminal.output.find(FRAME_ENDS, start) + 1) - 1
        everything = {row: set(columns) for row in rows}
        assert painted(terminal.output[start:end].decode()) == everything


@pytest.mark.parametrize(("state", "text"), [(started, "PRESS ANY KEY"), (playing, HUD)])
def test_a_flood_of_resizes_changes_no_speed(state, text):
    launched = time.monotonic()
    with state() as terminal:
        last = terminal["key_clock"] + 20
        while terminal["key_clock"] < last:
            for columns in range(60, 70):
                terminal.resize(columns, 20)
            terminal.pump(0.001)
        terminal.resize(100, 30)
        assert terminal["key_clock"] <= (time.monotonic() - launched) * 60 + 1
        terminal.until(lambda: (terminal["text_columns"], terminal["text_rows"]) == (100, 30))
        terminal.expect(text)


@pytest.mark.parametrize("pieces", [["\x1bOA"], ["\x1b[A"], ["\x1b[", "A"], ["\x1b", "OA"]])
def test_up_is_up_however_it_is_sent(pieces):
    with playing() as terminal:
        x = terminal["player_x"]
        for piece in pieces[:-1]:
            terminal.send(piece)
            without_reading(lambda: terminal["reader_state"])
        terminal.send(pieces[-1])
        terminal.until(lambda: terminal["player_x"] > x or terminal["player_angle"])
        assert terminal["player_angle"] == 0


@pytest.mark.parametrize(
    "keys",
    [
        "\x1bOQ\x1b[12~\x1b[1;2Q\x1b[[A\x1b[[D",  # function keys
        "\x1bq\x1bw\x1bd\x1b[113;3u",  # Alt and a letter
        "\x1b[200~quiet wade\x03\x1b[A\r" + "q" * 20_000 + "\x1b[201~",
    ],
    ids=["function keys", "alt", "paste"],
)
def test_what_is_not_a_control_is_ignored(keys):
    with playing() as terminal:
        x = terminal["player_x"]
        terminal.send(keys + "a")
        terminal.until(lambda: terminal["player_angle"])
        assert (terminal["player_x"], terminal["player_angle"]) == (x, 355)


@pytest.mark.parametrize(
    ("key", "modifiers"),
    [("119", 1), ("119", 65), ("119", 129), ("119:87", 2), ("1094::119", 1), ("122::119", 1)],
    ids=["plain", "caps lock", "num lock", "shift", "cyrillic", "azerty"],
)
def test_the_physical_key_walks_until_it_is_released(key, modifiers):
    with playing() as terminal:
        x = terminal["player_x"]
        terminal.send(f"\x1b[?15u\x1b[{key};{modifiers}u")
        terminal.until(lambda: terminal["player_x"] > x + 12 * 16)
        terminal.send(f"\x1b[{key};{modifiers}:3u")
        terminal.until(lambda: not terminal["key_up"])


def test_losing_the_focus_releases_keys():
    with playing() as terminal:
        terminal.send("\x1b[100u")
        terminal.until(lambda: terminal["player_angle"] > 5)
        settle(terminal, "\x1b[Om")
        terminal.until(lambda: terminal["minimap_hidden"])
        angle = terminal["player_angle"]
        terminal.ticks(3)
        assert terminal["player_angle"] == angle


def test_nothing_on_its_way_at_exit_reaches_the_shell():
    with playing() as terminal:
        terminal.until(lambda: terminal["link_answers"])
        terminal.answers = False
        asked = len(terminal.output)
        terminal.send("\x1b[113u")
        terminal.until(lambda: b"\x1b[?1049l" in terminal.output)
        time.sleep(0.15)
        terminal.send(b"\x1b[113;1:3u" + ANSWER * terminal.output.count(QUESTION, asked))
        assert terminal.wait() == 0
        assert terminal.output.endswith(b"\x1b[?1049l")  # nothing was echoed
        terminal.send("ls\n")
        assert os.read(terminal.slave, 100) == b"ls\n"


def test_a_terminal_that_never_answers_is_played_and_left():
    with playing(answers=False) as terminal:
        terminal.send("d")
        terminal.expect("ANG:005")
        assert terminal.output.count(QUESTION) == 1
        terminal.send("q")
        assert terminal.wait() == 0
        terminal.assert_restored()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"stdin": subprocess.DEVNULL}, "must both be a terminal"),
        ({"stdout": subprocess.DEVNULL}, "must both be a terminal"),
        ({"env": {"TERM": "dumb"}}, "TERM is dumb"),
    ],
)
def test_no_usable_terminal_is_one_clear_line(options, cause):
    with Terminal([GAME], **options) as terminal:
        assert terminal.wait() == 1
        assert re.fullmatch(f"baremetal: [ -~]*{cause}[ -~]*\r\n", terminal.output.decode())
        terminal.assert_restored()
