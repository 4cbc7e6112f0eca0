import contextlib
import io
import json
import random
import signal
import struct
import subprocess
import time
import zlib
from base64 import b64decode

import pytest

from harness.cli import main
from harness.console.base import FRAME
from harness.console.virtual import ScriptConsole
from harness.errors import RecordingError
from harness.linux.events import WAIT
from harness.linux.process import Process
from harness.linux.settings import Settings
from harness.machine.cpu import PAUSE
from harness.programs import open_image
from harness.running.chunks import MAGIC, ChunkReader, write_chunk, write_json
from harness.running.recording import Recording
from tests.support import ROOT, need
from tests.support.programs import COMMAND, ENVIRONMENT, EXIT, PROGRAMS, source

PLAY = ("--size", "40x12", "--keys", "enter w*20 d*9 space")


def replayed(program, recording):
    arguments = [*COMMAND, "run", program, "--replay", recording]
    done = subprocess.run(arguments, env=ENVIRONMENT, capture_output=True, timeout=100)
    return done.returncode, done.stdout


def test_a_run_repeats_byte_for_byte_even_to_the_instruction_of_a_signal(tmp_path):
    program, recording = PROGRAMS / "everything.asm", tmp_path / "run.rec"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    arguments = [*COMMAND, "run", program, "--record", recording]
    with subprocess.Popen(arguments, env=ENVIRONMENT, **pipes) as process:
        process.stdin.write(b"typed")
        process.stdin.close()
        output = process.stdout.read(64)
        time.sleep(0.05)
        process.send_signal(signal.SIGUSR1)
        output += process.stdout.read()
    assert (process.returncode, len(output)) == (7, 128)
    assert replayed(program, recording) == (7, output)


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    recording = tmp_path_factory.mktemp("played") / "game.rec"
    with contextlib.redirect_stdout(io.StringIO()) as screen:
        assert main(["run", *PLAY, "--record", str(recording)]) == 0
    return recording, screen.getvalue()


@pytest.fixture
def command(capfd):
    """Runs `harness` in this process."""

    def run(*arguments):
        status = main([*map(str, arguments)])
        return subprocess.CompletedProcess(arguments, status, *capfd.readouterr())

    return run


def test_every_command_takes_a_recording(played, command):
    recording, screen = played
    assert "ANG:045" in screen
    assert command("run", "--replay", recording).stdout == screen
    for view in (
        ["trace", "--routine", "fire_gun"],
        ["profile", "--from-frame", "25", "--frames", "28"],
    ):
        assert command(*view, "--replay", recording).stdout == command(*view, *PLAY).stdout != ""


def test_another_program_is_named(played, command):
    done = command("run", "voxel", "--replay", played[0])
    assert done.returncode == 125
    assert "a different program: it was made with baremetal, not voxel" in done.stderr


def test_a_recording_holds_its_program(tmp_path, capfd):
    path = source(tmp_path, "global _start\n_start: mov eax, 60\nmov edi, 9\nsyscall\n")
    replay = ["--replay", str(tmp_path / "r")]
    assert main(["run", str(path), "--record", str(tmp_path / "r")]) == 9
    assert (main(["run", *replay]), capfd.readouterr().err) == (9, "")

    source(tmp_path, f"global _start\n_start: nop\n{EXIT}")
    assert main(["run", str(path), *replay]) == 125
    refusal = capfd.readouterr().err
    assert "p.asm as that was then" in refusal and "name no program" in refusal
    assert main(["run", *replay]) == 9
    assert "p.asm has changed since" in capfd.readouterr().err

    path.unlink()
    assert main(["trace", "--syscalls", *replay]) == 9
    assert capfd.readouterr().out == "exit(9) = ?\n"


@pytest.mark.system
def test_a_recording_holds_its_libraries(tmp_path, capfd):
    need("x86_64-linux-gnu-gcc")
    text = '#include <stdio.h>\nint main(void) { puts("hi"); return *(volatile char *)puts(0); }'
    path = source(tmp_path, text, "p.c")
    subprocess.run(["x86_64-linux-gnu-gcc", "-w", "-g", path, "-o", tmp_path / "p"], check=True)
    assert main(["run", str(tmp_path / "p"), "--record", str(tmp_path / "r")]) == 139
    first = capfd.readouterr()
    (tmp_path / "p").unlink()
    assert main(["run", "--replay", str(tmp_path / "r")]) == 139
    again = capfd.readouterr().err
    assert "puts" in again and again.partition("\n")[2] == first.err.partition("\n")[2]


def test_registers_and_stops_are_read_by_their_names(tmp_path):
    path = source(tmp_path, "global _start\n_start: mov eax, 39\nsyscall\n" + EXIT)
    assert main(["run", str(path), "--record", str(tmp_path / "r")]) == 0
    with (tmp_path / "r").open("rb") as file:
        reader = ChunkReader(file)
        header, program, *rest = map(reader.data, reader.chunks())
    header = json.loads(header)
    header["registers"].reverse()
    header["stops"] = {name: number + 7 for name, number in header["stops"].items()}
    with (tmp_path / "other").open("wb") as file:
        file.write(MAGIC)
        write_json(file, header)
        write_chunk(file, program)
        for rows in map(json.loads, rest):
            for row in rows:
                row[0] += 7
                row[5] = struct.pack("<18Q", *struct.unpack("<18Q", b64decode(row[5]))[::-1])
            write_json(file, rows)
    with (tmp_path / "r").open("rb") as first, (tmp_path / "other").open("rb") as second:
        assert list(Recording(first).events()) == list(Recording(second).events())


def test_a_finding_of_strict_mode_replays(tmp_path, capfd):
    path = source(tmp_path, "global _start\n_start: mov rax, [rsp - 8]\njmp $\n")
    assert main(["run", str(path), "--strict", "--record", str(tmp_path / "r")]) == 125
    finding = capfd.readouterr().err
    assert main(["run", "--strict", "--replay", str(tmp_path / "r")]) == 125
    assert capfd.readouterr().err == finding
    assert main(["run", "--replay", str(tmp_path / "r")]) == 0


def test_a_replay_writes_no_file(tmp_path, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = ["--keys", "wait 2 ctrl-s", "--record", "edit.rec", "--", "--edit", "new.level"]
    command("run", *options)
    (tmp_path / "new.level").unlink()
    assert command("run", "--replay", "edit.rec").returncode == 0
    assert [path.name for path in tmp_path.iterdir()] == ["edit.rec"]


def test_a_run_into_a_pipe_replays_headless(tmp_path, command):
    hello = ROOT / "bench/programs/hello.asm"
    printed = command("run", hello, "--record", tmp_path / "r").stdout
    done = command("run", hello, "--replay", tmp_path / "r", "--frames", "5")
    assert (done.returncode, done.stdout.strip()) == (0, printed.strip())


def test_a_crash_replays(tmp_path, command):
    path = source(tmp_path, "global _start\n_start: rdrand ebx\nbts rbx, 40\nmov al, [rbx]\n")
    first = command("run", path, "--record", tmp_path / "r")
    again = command("run", path, "--replay", tmp_path / "r")
    assert (again.returncode, again.stderr) == (139, first.stderr)


def test_the_replay_of_an_endless_loop_ends_where_the_run_did(tmp_path, command):
    path = source(tmp_path, "global _start\n_start: inc eax\njmp _start\n")
    command("run", path, "--instructions", "500001", "--record", tmp_path / "r")
    assert command("profile", path, "--replay", tmp_path / "r").stdout.startswith("500,001 ")


def is_well_on(event):
    return event.time > 2 * FRAME and event.stop in (PAUSE, WAIT)


def killed(tmp_path, *arguments):
    """The recording of a run that is killed once it has passed two frames, or computed a while."""
    recording, events = tmp_path / "killed.rec", []
    arguments = [*COMMAND, "run", *arguments, "--record", recording]
    with subprocess.Popen(arguments, env=ENVIRONMENT) as process:
        while process.poll() is None and not any(map(is_well_on, events)):
            time.sleep(0.02)
            with contextlib.suppress(OSError, RecordingError), recording.open("rb") as file:
                events = list(Recording(file).events())
        process.kill()
    recording.write_bytes(recording.read_bytes() + b"half")
    return recording


def test_a_harness_that_is_killed_leaves_a_recording_that_replays(tmp_path, command):
    done = command("run", "--replay", killed(tmp_path, *PLAY, "--frames", "99999999"))
    assert (done.returncode, "cut short" in done.stderr, "FPS:" in done.stdout) == (0, True, True)


def test_the_replay_of_a_loop_that_was_killed_ends(tmp_path, capfd):
    recording = killed(tmp_path, source(tmp_path, "global _start\n_start: inc rax\njmp _start\n"))
    assert main(["run", "--replay", str(recording)]) == 0
    assert "cut short" in capfd.readouterr().err


def test_any_damaged_byte_is_noticed_before_anything_runs(played, tmp_path, capsys):
    data, rng = played[0].read_bytes(), random.Random(1)
    for at in [*range(0, 200, 7), *rng.sample(range(len(data)), 30)]:
        (tmp_path / "r").write_bytes(
            data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :]
        )
        assert main(["run", "--replay", str(tmp_path / "r")]) == 125
        output = capsys.readouterr()
        assert output.out == ""
        assert ("is not a recording" if at < len(MAGIC) else "is damaged") in output.err


def test_a_later_format_is_named(tmp_path, capsys):
    chunk = zlib.compress(json.dumps({"version": 3}).encode())
    head = struct.pack("<II", len(chunk), zlib.crc32(chunk))
    (tmp_path / "r").write_bytes(MAGIC + head + struct.pack("<I", zlib.crc32(head)) + chunk)
    assert main(["run", "--replay", str(tmp_path / "r")]) == 125
    assert "format version 3" in capsys.readouterr().err


def test_ctrl_c_ends_a_replay_that_only_computes(tmp_path, command):
    path = source(tmp_path, "global _start\n_start: jmp _start\n")
    command("run", path, "--instructions", "1000", "--record", tmp_path / "r")
    with (tmp_path / "r").open("rb") as file:
        *events, last = Recording(file).events()
    console = ScriptConsole((80, 24))
    console.real_time = True
    endless = iter([*events, last._replace(after=1 << 62)])
    process = Process(open_image(path), console, Settings(), endless)
    process.serve(process.execute())
    console.signals.append("INT")
    process.serve(process.execute())
    assert process.system.status == 130
