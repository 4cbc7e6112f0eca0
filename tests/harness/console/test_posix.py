"""The host's own streams and terminal as the guest's."""

import hashlib
import os
import random
import subprocess
import sys
import termios

import pytest

from tests.support import ROOT, need, sweep
from tests.support.differential import ENVIRONMENT, HARNESS, PATIENCE, emulate, native_only
from tests.support.pty import FRAME_ENDS, GAME, Terminal, Tmux

pytestmark = native_only


def on_terminal(*arguments, **options):
    return Terminal([*HARNESS, *arguments], env=ENVIRONMENT, **options)


def busybox(*arguments, options=()):
    return [need("busybox"), *options, "--", *arguments]


@pytest.fixture
def game():
    with on_terminal() as terminal:
        terminal.until(lambda: FRAME_ENDS in terminal.output)
        terminal.send("\r")
        terminal.expect("HP:")
        yield terminal


def test_keys_a_resize_and_quitting(game):
    game.send("d")
    game.expect(r"ANG:(?!000)\d")
    game.resize(100, 30)
    game.until(lambda: "HP:" in game.text.splitlines()[29])
    game.send("q")
    assert game.wait() == 0
    game.assert_restored()


@pytest.mark.parametrize("name", sweep(["TERM", "HUP", "INT"], in_ci=["INT"]))
def test_a_signal_ends_the_game_as_it_does_natively(name, game):
    with Terminal([GAME]) as native:
        native.until(lambda: FRAME_ENDS in native.output)
        native.signal(name)
        status = native.wait()
    game.signal(name)
    assert game.wait() == (status if status >= 0 else 128 - status)
    game.assert_restored()


def test_a_closed_terminal_ends_the_game(game):
    game.hang_up()
    assert game.process.wait(PATIENCE) == 1


def test_a_stalled_reader_does_not_keep_the_game_from_ending(game):
    termios.tcflow(game.slave, termios.TCOOFF)
    game.send("d" * 20)
    game.signal("TERM")
    assert game.process.wait(PATIENCE) == 1
    assert termios.tcgetattr(game.slave) == game.settings


def test_ctrl_z_and_fg():
    with Tmux() as tmux:
        tmux.start(*(word for word in HARNESS if word != "-P"))
        tmux.until(lambda: tmux.show("alternate_on") == "1" and tmux.text.strip())
        tmux.press("Enter")
        tmux.expect("HP:")
        tmux.press("C-z")
        tmux.expect("Stopped")
        assert tmux.show("alternate_on") == "0"
        tmux.start("fg")
        tmux.expect("HP:")
        tmux.press("q")
        tmux.until(lambda: tmux.show("alternate_on") == "0")
        tmux.press("echo status $?", "Enter")
        tmux.expect("status 0")


def test_the_terminal_is_restored_after_a_crash(tmp_path):
    source = tmp_path / "crash.asm"
    source.write_text(
        "global _start\n_start: mov eax, 16\nmov esi, 0x5402\nmov edx, raw\nsyscall\n"
        "mov eax, 1\nmov edi, 1\nmov esi, modes\nmov edx, 14\nsyscall\nud2\n"
        "raw: times 36 db 0\nmodes: db `\\e[?1049h\\e[?25l`\n"
    )
    with on_terminal(source) as terminal:
        assert terminal.wait() == 132
        terminal.assert_restored()
        assert terminal.output.index(b"\x1b[?1049l") < terminal.output.index(b"SIGILL")


@pytest.mark.parametrize(
    ("rest", "said"),
    [("*(char *)0 = 1;", b"SIGSEGV"), ('snprintf(0, 0, "%99999999d", 1);', b"call to snprintf")],
)
def test_a_message_starts_on_a_new_line_and_names_the_users_call(rest, said, tmp_path):
    source = tmp_path / "a.c"
    headers = "#include <stdio.h>\n#include <unistd.h>\n"
    source.write_text(f'{headers}int main(void) {{ write(1, "Mark", 4); {rest} }}')
    with on_terminal(source, "--instructions", "100000", "--cflags=-w -fno-builtin") as terminal:
        assert terminal.wait() > 100
        assert terminal.output.startswith(b"Mark\r\nharness: ") and said in terminal.output


def test_what_was_typed_ahead_is_echoed_once():
    with on_terminal(*busybox("tr", "a-z", "A-Z")) as terminal:
        terminal.send("one\rtwx\x7fo\r\x04")
        assert terminal.wait() == 0
        assert terminal.output == b"one\r\ntwx\b \bo\r\nONE\r\nTWO\r\n"


def test_ctrl_c_ends_a_program_that_reads():
    with on_terminal(*busybox("cat")) as terminal:
        terminal.until(lambda: termios.tcgetattr(terminal.slave) != terminal.settings)
        terminal.send("\x03")
        assert (terminal.wait(), terminal.output) == (130, b"^C")
        terminal.assert_restored()


def test_vi_edits_as_it_does_natively(tmp_path):
    results = []
    for command in (
        [need("busybox"), "vi", "f"],
        [*HARNESS, *busybox("vi", "f", options=["--write", "."])],
    ):
        (tmp_path / "f").write_text("first\nsecond\nthird\n")
        with Terminal(command, env=ENVIRONMENT, cwd=tmp_path) as terminal:
            terminal.expect("third")
            terminal.send("jddpA and last")
            terminal.expect("second and last")
            terminal.send("\x1b")
            terminal.expect(r"- f \[Modified\]")
            screen = terminal.text.splitlines()[:-1]
            terminal.send(":wq\r")
            results.append((terminal.wait(), screen, (tmp_path / "f").read_text()))
            terminal.assert_restored()
    assert results[0] == results[1] and results[1][2] == "first\nthird\nsecond and last\n"


def test_redirected_files_can_seek_and_share_their_position(tmp_path):
    (tmp_path / "in").write_bytes(b"0123456789")
    with open(tmp_path / "in", "rb") as source, open(tmp_path / "out", "wb", buffering=0) as target:
        target.write(b"<")
        run = emulate(
            need("busybox"), "dd", "bs=2", "skip=1", "count=2", stdin=source, stdout=target
        )
        target.write(b">")
        assert (run.returncode, source.read()) == (0, b"6789")
    assert (tmp_path / "out").read_bytes() == b"<2345>"


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak of memory from /proc")
def test_100_megabytes_pass_through_unchanged_in_little_memory(tmp_path):
    block = random.Random(1).randbytes(1_000_000)
    (tmp_path / "block").write_bytes(block)
    pipe = {"stdout": subprocess.PIPE, "env": ENVIRONMENT, "cwd": ROOT}
    with (
        subprocess.Popen(["cat", *[tmp_path / "block"] * 100], **pipe) as source,
        subprocess.Popen(
            [*HARNESS, *busybox("dd", "bs=64k")], stdin=subprocess.PIPE, **pipe
        ) as run,
        subprocess.Popen(["cat"], stdin=source.stdout, stdout=run.stdin),
    ):
        digest = hashlib.sha256()
        for _ in range(100):
            digest.update(run.stdout.read(len(block)))
        with open(f"/proc/{run.pid}/status") as status:  # It waits for the end of its input.
            peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
        run.stdin.close()
    assert digest.digest() == hashlib.sha256(block * 100).digest()
    assert peak < 160_000  # kB; to keep what it read and wrote would take 200 MB


@pytest.mark.parametrize("named", [False, True])
def test_a_stalled_pipe_does_not_outlast_the_timeout_and_a_closed_one_is_sigpipe(named, tmp_path):
    if named:
        os.mkfifo(fifo := tmp_path / "fifo")
        reader, writer = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), os.open(fifo, os.O_WRONLY)
    else:
        reader, writer = os.pipe()
    assert (
        emulate(need("busybox"), "yes", options=["--timeout", 0.3], stdout=writer).returncode == 124
    )
    os.close(reader)
    run = emulate(need("busybox"), "yes", stdout=writer)
    os.close(writer)
    assert (run.returncode, run.stderr) == (141, b"")


def test_closed_input_is_closed_to_the_guest():
    run = emulate(need("busybox"), "cat", preexec_fn=lambda: os.close(0))
    assert run.returncode == 1 and b"Bad file descriptor" in run.stderr


def test_a_replay_swallows_the_terminals_answers(tmp_path):
    with on_terminal("--record", tmp_path / "run") as terminal:
        terminal.until(lambda: FRAME_ENDS in terminal.output)
        terminal.send("\r")
        terminal.expect("HP:")
        terminal.until(lambda: b"\x1b[5n" in terminal.output)
        terminal.send("q")
        assert terminal.wait() == 0
    with on_terminal("--replay", tmp_path / "run") as terminal:
        assert terminal.wait() == 0
        assert b"\x1b[5n" in terminal.output and b"[0n" not in terminal.output
        terminal.assert_restored()
