import os
import re
import shlex
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from harness.cli.debug import gdb_command
from harness.debugger.gdb import peer
from tests.harness.debugger.test_stepping import GREET
from tests.support import need, need_native
from tests.support.gdb import debugged, run_gdb
from tests.support.programs import EXIT, PROGRAMS, command, source

WORKLOAD = PROGRAMS / "workload.asm"


def session(arguments, *commands):
    """What GDB's `print` commands showed, and all of its output."""
    with debugged(*arguments) as (server, gdb):
        output = run_gdb(gdb, *commands)
        assert b"Traceback" not in server.communicate(timeout=60)[1]
    return re.findall(r"^\$\d+ = (.*)", output, re.M), output


def test_breakpoints_forwards_and_backwards():
    values, output = session(
        [WORKLOAD],
        *("break *fib", "continue", "print $rdi", "continue", "continue", "print $rdi"),
        *("reverse-continue", "print $rdi", "reverse-stepi", "x/i $pc", "stepi", "print $rdi"),
        *("delete", "reverse-continue", "print $pc == _start", "continue"),
    )
    assert values == ["6", "4", "5", "5", "1"]
    assert re.search(r"=> .*<fib\+\d+>:\s+call", output)
    assert "No more reverse-execution history" in output
    assert "exited with code 03" in output


def test_watchpoints_forwards_and_backwards():
    total = "print *(long *)&total"
    values, output = session(
        [WORKLOAD],
        *("watch *(long *)&total", "continue", total, "continue", total),
        *("reverse-continue", total, "x/i $pc", "delete"),
        *(
            "rwatch *((char *)&copy + 9)",
            "awatch *((char *)&copy + 5)",
            "reverse-continue",
            "print $rcx",
        ),
    )
    assert values == ["8", "9", "8", "3"]
    assert re.search(r"=> .*adc", output)


def test_output_is_not_repeated_by_going_over_it_again():
    with debugged(WORKLOAD) as (server, gdb):
        run_gdb(gdb, "break *report", "continue", "stepi 6", "reverse-continue", "continue")
        assert server.communicate(timeout=60)[0] == b'fib\t\0011"\n'
        assert server.returncode == 3


def test_an_edit_lasts_and_output_cannot_be_taken_back():
    values, output = session(
        [WORKLOAD],
        *("tbreak *fib", "continue", "set $rdi = 7", "set *(char *)&text = 65"),
        *("set $ymm3.v4_int64[3] = 5", "set $xmm3.v2_int64[1] = 4", "break *report", "continue"),
        *("print $xmm1.v2_int64[0]", "stepi 6", "reverse-continue", "set $rdi = 1"),
        *("reverse-continue", "continue", "print $xmm1.v2_int64[0]", "print *(char *)&copy"),
        "print $ymm3.v4_int64",
    )
    assert values == ["13", "13", "65 'A'", "{0, 4, 0, 5}"]
    assert "Could not write register" in output


def test_frames_and_variables_of_plain_nasm():
    values, output = session(
        [WORKLOAD],
        *("break fib.done if $rdi == 1", "continue", "delete", "bt", "up 2", "finish"),
        *("next", "next", "next", "next", "print $eax", "print pause", "print text", "print total"),
    )
    assert re.findall(r"^#\d .*?(\w+) \(\)", output, re.M)[:7] == ["fib"] * 6 + ["_start"]
    assert "??" not in output
    assert values == ["1", "{0, 1000}", '"fib\\t\\0011\\"\\n"', "0"]
    assert "Value returned is $" in output


@pytest.mark.system
def test_a_callback_of_a_shared_library(tmp_path):
    text = re.sub(r"call +(printf|scanf|qsort)", r"call \1 wrt ..plt", GREET.read_text())
    source(tmp_path, text)
    subprocess.run([need("nasm"), "-felf64", "-g", "-Fdwarf", "p.asm"], cwd=tmp_path, check=True)
    subprocess.run([need("gcc"), "p.o", "-o", "p"], cwd=tmp_path, check=True)
    values, output = session([tmp_path / "p"], "break compare", "continue", "bt", "print list")
    assert values == ["{30, -10, 20}"]
    assert re.search(r"#0  compare .*(\n.*)*qsort.*(\n.*)* in main \(\) at p.asm:30", output)


def test_the_command_is_quoted_for_the_shell():
    path = Path("C:/Users/A B/p")
    assert gdb_command(path, 5, windows=True).startswith('gdb -q "C:/Users/A B/p" -ex "target')
    assert shlex.split(gdb_command(Path("/a b/$p"), 5, windows=False))[2] == "/a b/$p"


def test_a_connection_from_another_user_is_recognised(tmp_path, monkeypatch):
    need_native()
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as client,
        listener.accept()[0] as connection,
    ):
        assert not peer.is_from_another_user(connection)
        rows = [row.split() for row in peer.TCP_TABLE.read_text().splitlines()]
        for row in rows:
            row[7] = str(os.geteuid() + 1)  # the owner
        with monkeypatch.context() as patch:
            patch.setattr(peer, "TCP_TABLE", source(tmp_path, "\n".join(map(" ".join, rows))))
            assert peer.is_from_another_user(connection)
        client.close()  # Its owner can no longer be told.
        assert peer.is_from_another_user(connection)


def test_a_crash_stops_first_and_kills_afterwards(tmp_path):
    path = source(tmp_path, "global _start\n_start: int3\nmov ebx, 5\nmov al, [rbx]\n")
    values, output = session(
        [path],
        "continue",
        "continue",
        "print $rbx",
        "reverse-stepi",
        "print $rbx",
        "continue",
        "continue",
    )
    assert values == ["5", "0"]
    assert "crashed (SIGSEGV)" in output
    assert re.findall(r"(received|terminated with) signal (\w+)", output) == [
        ("received", "SIGTRAP"),
        ("received", "SIGSEGV"),
        ("received", "SIGSEGV"),
        ("terminated with", "SIGSEGV"),
    ]


@pytest.mark.system
def test_an_abort_stops_first_too(tmp_path):
    abort = "mov eax, 39\nsyscall\nmov edi, eax\nmov esi, 6\nmov eax, 62\nsyscall"
    path = source(tmp_path, f"global _start\n_start: {abort}\n{EXIT}")
    values, output = session([path], "continue", "reverse-stepi", "print $rax", "c", "c")
    assert values == ["62"]
    stops = re.findall(r"(received|terminated with) signal SIGABRT", output)
    assert stops == ["received", "received", "terminated with"]


@pytest.mark.system
def test_into_a_handler_and_back_out_of_it():
    _, output = session(
        [WORKLOAD.with_name("learner.asm")],
        *("break handler", "continue", "monitor bt", "monitor when"),
        *("reverse-stepi", "x/i $pc", "stepi", "x/i $pc"),
    )
    assert re.search(r"^instruction \d+, frame \d", output, re.M)
    assert re.search(r"^handler .*\nkill\+8 .*signal came\n_start\+", output, re.M)
    assert re.findall(r"=> .*<(.*)>", output) == ["kill+6", "handler"]


@pytest.mark.system
def test_a_signal_from_gdb():
    values, output = session(
        [WORKLOAD.with_name("learner.asm")],
        *("break *kill", "break handler", "continue", "signal SIGUSR1", "print $rdi"),
        *("delete", "continue"),
    )
    assert values == ["10"]
    assert "exited with code 02" in output


def test_a_step_gets_past_a_write_to_the_next_instruction(tmp_path):
    patching = "again: inc byte [patch + 1]\npatch: mov al, 1\nnop\n"
    unlock = "mov eax, 10\nmov edi, _start\nand edi, -4096\nmov esi, 4096\nmov edx, 7\nsyscall\n"
    path = source(tmp_path, f"global _start\n_start: {unlock}{patching}{EXIT}")
    values, _ = session([path], "stepi 8", "print $rax", "reverse-stepi", "print $pc == patch")
    assert values == ["2", "1"]


@pytest.mark.system
def test_ctrl_c_and_then_backwards(tmp_path):
    hello = "mov eax, 1\nmov edi, 1\nmov rsi, rsp\nmov edx, 1\nsyscall"
    path = source(tmp_path, f"global _start\n_start: {hello}\n.l: inc rbx\njmp .l\n{EXIT}")
    with debugged(path) as (server, gdb):
        script = ["continue", "print $rbx", "reverse-stepi 2", "print $rbx"]
        arguments = [*gdb, *(word for line in script for word in ("-ex", line))]
        with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
            server.stdout.read(1)
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            output = process.communicate(timeout=60)[0]
    later, earlier = map(int, re.findall(r"^\$\d+ = (.*)", output, re.M))
    assert "SIGINT" in output
    assert later == earlier + 1


def test_back_through_a_recording(tmp_path):
    assert command("run", WORKLOAD, "--record", tmp_path / "r").returncode == 3
    total = "*(long *)&total"
    values, _ = session(
        ["--replay", tmp_path / "r"],
        *("break *report", "continue", "stepi 6", "delete", f"watch {total}", "reverse-continue"),
        f"print {total}",
    )
    assert values == ["8"]


@pytest.mark.exhaustive
def test_back_through_a_recorded_game(tmp_path):
    command("run", "--size", "40x12", "--keys", "enter d*3 w*20", "--record", tmp_path / "r")
    angle = "*(long *)&player_angle"
    values, output = session(
        ["--replay", tmp_path / "r"],
        *("continue", f"watch {angle}", "reverse-continue", f"print {angle}", "monitor when", "bt"),
    )
    assert values == ["10"]
    assert "frame 3" in output
    assert "game_main" in output


@pytest.mark.system
def test_gdb_is_told_which_program_it_is_and_detaching_lets_it_run_on():
    with debugged(WORKLOAD) as (server, gdb):
        del gdb[2]  # the program's path
        output = run_gdb(
            gdb, "break *fib", "continue", "info symbol $pc", "reverse-stepi", "detach"
        )
        assert "fib in section" in output
        assert server.wait(60) == 3


@pytest.mark.system
def test_it_listens_on_loopback_and_drops_what_is_not_gdb():
    with debugged(WORKLOAD) as (server, gdb):
        host, port = gdb[-3].split()[-1].split(":")
        assert f"0100007F:{int(port):04X}" in Path("/proc/net/tcp").read_text()
        assert "choose another with --port" in command("debug", WORKLOAD, "--port", port).stderr
        with socket.create_connection((host, int(port))) as connection:
            connection.sendall(b"POST / HTTP/1.1\r\n\r\n$g#67")
            assert connection.recv(100) == b""
        assert server.wait(60) == 0
