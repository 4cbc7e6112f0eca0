"""The screen, on a real pseudo-terminal."""

import re
import sys

import pytest

from tests.harness.debugger.test_stepping import GREET
from tests.support.debugger import program
from tests.support.programs import COMMAND, ENVIRONMENT, command, source
from tests.support.pty import Terminal

pytestmark = pytest.mark.system

KEPT = {name: value for name, value in ENVIRONMENT.items() if "PYTEST" not in name}
ENV = KEPT | {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
ENV["PYTEST_ADDOPTS"] = "-p no:unraisableexception"  # Its garbage collections are slow.


def screen(*words, **options):
    return Terminal([*COMMAND, "debug", *words], env=ENV, **options)


def quit_cleanly(terminal, status=0):
    terminal.send("q")
    assert terminal.wait() == status
    terminal.assert_restored()
    assert b"Traceback" not in terminal.output


def test_typing_into_the_program_clicking_and_resizing():
    with screen(GREET) as terminal:
        terminal.expect(r"18 ▶ +push rbx")
        terminal.send("\x1b[<0;2;10M\x1b[<0;2;10m")
        number = terminal.expect(r"●(\d+)")[1]
        terminal.send("c")
        terminal.expect(rf"●{number} ▶")
        terminal.send("c")
        terminal.expect("keys go to the program")
        terminal.send("\x03")
        terminal.expect("Paused in a system call")
        terminal.expect(r"25 ▷ +call scanf")
        terminal.send("c")
        terminal.expect("keys go to the program")
        terminal.send("19\x7f2\r")
        terminal.expect("exited with status 7")
        terminal.resize(180, 50)
        terminal.expect(r"rip 0000(.|\n)*12 times -10, and 6.25")
        quit_cleanly(terminal)


def test_input_from_a_file_and_control_sequences_that_stay_inside(tmp_path):
    read = "xor eax, eax\nxor edi, edi\nlea rsi, [text]\nmov edx, 99\nsyscall\n"
    path = program(
        tmp_path, f"{read}mov edx, eax\nmov eax, 1\ninc edi\nsyscall\nlast:", "text: times 99 db 0"
    )
    (tmp_path / "input").write_bytes(b"\x1b]0;title\a\x1b]52;c;eA==\a\x1b[?1049lshown")
    with open(tmp_path / "input") as given, screen(path, "-b", "last", stdin=given) as terminal:
        terminal.expect(r"Terminal.*\n shown")
        terminal.send("S")  # back to the write, whose preview spells the sequences out
        terminal.expect(r"Terminal.*\n +\n")
        terminal.expect(re.escape(r'write(1, "\33]0;title\7\33]52;c;eA==\7\33[?1049lsh"'))
        for start in (b"\x1b]0;t", b"\x1b]52", b"\x1b[?1049l"):
            assert start not in terminal.output
        quit_cleanly(terminal)


def test_an_endless_loop_is_paused_and_an_edit_is_rebuilt(tmp_path):
    path = program(tmp_path, "again: inc rbx\njmp again")
    with screen(path) as terminal:
        terminal.expect("STOPPED")
        terminal.send("c")
        terminal.expect("RUNNING")
        terminal.send("\x03")
        terminal.expect("Paused")
        terminal.send("S")
        terminal.expect("REWOUND")
        path.write_text(path.read_text().replace("jmp again", "mov ax"))
        terminal.send("r")
        terminal.expect("invalid\\s+combination")
        path.write_text(path.read_text().replace("mov ax", "nop"))
        terminal.send("rc")
        terminal.expect("exited with status 0")
        terminal.signal("TERM")
        terminal.wait()
        terminal.assert_restored()


@pytest.mark.parametrize(
    ("game", "routine"),
    [
        ("baremetal", "update_game"),
        pytest.param("voxel", "platform_present", marks=pytest.mark.exhaustive),
    ],
)
def test_a_game_is_played_stopped_and_rewound(game, routine):
    with screen(game) as terminal:
        terminal.expect("STOPPED")
        terminal.send("c")
        terminal.expect("keys go to the program")
        terminal.send("\r")
        terminal.expect("HP:100" if game == "baremetal" else "[▀▄█░▒▓]{9}")
        terminal.send("\x03")
        terminal.expect("Paused")
        terminal.send(f"B{routine}\rC")
        terminal.expect(rf"REWOUND(.|\n)*▸{routine}")
        quit_cleanly(terminal)


def test_from_a_test(tmp_path):
    source(
        tmp_path,
        "global twice\nextern more\ntwice: push rbx\ncall more\nadd eax, edi\npop rbx\nret\n",
        "twice.asm",
    )
    test = """
        from array import array

        def test_twice(program):
            program.replace("more", lambda *_: 20)
            program.call("twice", 1)
            assert program.call("twice", 21, array("h", [5, -6])).rax == 42
    """
    source(tmp_path, test, "test_twice.py")
    pytest_command = [sys.executable, "-m", "pytest", "-p", "harness.testing.plugin", "--asm-debug"]
    with Terminal(
        pytest_command, env=ENV | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, cwd=tmp_path
    ) as terminal:
        terminal.expect(r"3 ▶ ?twice: push rbx(.|\n)*rdi 21(.|\n)*test_twice")
        terminal.expect(r"rsi arg2(.|\n)*arg2 +5 -6")
        terminal.send("nn")
        terminal.expect(r"5 ▶ ?add(.|\n)*eax=20")
        terminal.send("c")
        terminal.expect("The call has returned")
        terminal.send("S")
        terminal.expect(r"7 ▶ ?ret")
        quit_cleanly(terminal, status=1)


def test_show(tmp_path):
    path = program(tmp_path, "inc dword [a + 4]\nud2", "a: dd 1, 2\nb: dq 0.5\nc: db 'hi'\nD equ 3")
    done = command("run", path, "--show", "a,b", "--show", "c, D")
    assert done.stdout == "a = [1, 3]\nb = 0.5\nc = b'hi'\nD = 3\n"
    assert "SIGILL" in done.stderr
    wrong = command("run", path, "--show", "aa")
    assert "did you mean a?" in wrong.stderr and "SIGILL" not in wrong.stderr
