"""The wheel, installed by a Windows Python under Wine, and held against the harness on Linux.

`.ci/windows-tools build/windows` fetches the Windows programs.
"""

import contextlib
import os
import re
import shutil
import subprocess
import sys

import pytest
from PIL import Image

from tests.support import ROOT, need
from tests.support.packaging import (
    EXAMPLES,
    PLAY,
    PLAYING,
    cache_with_musl,
    fresh_checkout,
    install_for_host,
    make_sysroot,
    run,
    shared_wheel,
    textbook_command,
    textbook_here,
)

pytestmark = [pytest.mark.system, pytest.mark.xdist_group("wine")]

TOOLS = ROOT / "build/windows"

MARKERS = {"sys_platform": "win32", "platform_machine": "AMD64"}
# What pytest needs on Windows alone, what builds from source, and what examples/ uses.
EXTRAS = ["colorama", "hatchling", "numpy<2"]

COPIES = """\ufeff; Copy the input to the output, then exit with the status in an include.
%include "état.inc"
global _start
_start:
    xor eax, eax
    xor edi, edi
    lea rsi, [rsp - 4096]
    mov edx, 4096
    syscall
    test eax, eax
    jle .done
    mov edx, eax
    mov edi, 1
    mov eax, 1
    syscall
    jmp _start
.done:
    mov edi, STATUS
    mov eax, 60
    syscall
"""


class Windows:
    """A new Wine prefix, with the harness installed in a virtual environment."""

    def __init__(self, folder):
        self.env = {
            "WINEPREFIX": str(folder / "prefix"),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
            "WINEPATH": "Z:" + str(TOOLS / "bin").replace("/", "\\"),
            "DISPLAY": "",
            "LC_ALL": "C.UTF-8",
            "PIP_CONFIG_FILE": "nul",
            "PYTHONDONTWRITEBYTECODE": "",
        }
        cache = cache_with_musl(folder / "cache")["HARNESS_CACHE"]
        self.env["HARNESS_CACHE"] = "Z:" + cache.replace("/", "\\")
        self.python = [need("wine"), folder / "venv/Scripts/python.exe"]
        self.folder = folder

    def install(self, wheel):
        (self.folder / "prefix").mkdir()
        # Between commands, Wine's server would stop and have to start again.
        subprocess.run(["wineserver", "--persistent"], env=os.environ | self.env, check=True)
        self._start_services()
        make_venv = [TOOLS / "python/python.exe", "-m", "venv", "--without-pip", "venv"]
        run("wine", *make_venv, cwd=self.folder, env=self.env)
        pip_options = ["--platform", "win_amd64", "--python-version", "3.11"]
        site = self.folder / "venv/Lib/site-packages"
        assert "ziglang" in install_for_host(wheel, site, MARKERS, pip_options, EXTRAS)

    def _start_services(self):
        """They last as long as the server, so they must not inherit a pipe that we read."""
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        command = ["wine", "winecfg", "-v", "win10"]
        subprocess.run(command, env=os.environ | self.env, check=True, **quiet)

    def run(self, *arguments, **options):
        return run(*self.python, *arguments, env=self.env, **options)

    @contextlib.contextmanager
    def in_terminal(self, *arguments, **options):
        """Wine makes the terminal raw on a thread of its own, maybe after a prompt has appeared."""
        import termios

        from tests.support.pty import Terminal

        command = [*self.python, *arguments]
        with Terminal(command, size=(100, 30), env=self.env, **options) as terminal:
            terminal.until(lambda: not termios.tcgetattr(terminal.slave)[3] & termios.ICANON, 120)
            yield terminal


@pytest.fixture(scope="module")
def windows(tmp_path_factory):
    need(str(TOOLS / "python/python.exe"))
    machine = Windows(tmp_path_factory.mktemp("windows"))
    try:
        machine.install(shared_wheel(tmp_path_factory))
        yield machine
    finally:
        run("wineserver", "--kill", env=machine.env)
        run("wineserver", "--wait", env=machine.env)
        shutil.rmtree(machine.folder)


@pytest.fixture
def copier(tmp_path):
    """A source file as Notepad saves it, with a name that no Windows code page holds."""
    (tmp_path / "мои 日本").mkdir()
    (tmp_path / "мои 日本/état.inc").write_text("STATUS equ 7\n", "utf-8-sig", newline="\r\n")
    (tmp_path / "мои 日本/co py.ASM").write_text(COPIES, "utf-8", newline="\r\n")
    return "мои 日本\\co py.ASM"


@pytest.mark.parametrize("game", ["baremetal", "voxel"])
def test_headless_play_gives_the_same_screen_as_on_linux(windows, tmp_path, game):
    here = run(sys.executable, *PLAY, game, "--screenshot", tmp_path / "linux.png", cwd=ROOT)
    there = windows.run(*PLAY, game, "--screenshot", "windows.png", cwd=tmp_path)
    assert there == here and here.strip()
    with Image.open(tmp_path / "linux.png") as linux, Image.open(tmp_path / "windows.png") as other:
        assert linux.tobytes() == other.tobytes()


def test_a_source_file_runs_with_its_pipes_binary_clean(windows, tmp_path, copier):
    script = (
        "import subprocess, sys;"
        "data = bytes(range(256)) * 999 + b'\\r\\n\\x1a\\n';"
        "command = [sys.executable, '-m', 'harness', 'run', sys.argv[1]];"
        "result = subprocess.run(command, input=data, capture_output=True);"
        "print(result.returncode, result.stdout == data, result.stderr)"
    )
    (tmp_path / "nasm.cmd").write_text("@echo NASM version 0, from a stranger's folder")
    assert windows.run("-c", script, copier, cwd=tmp_path) == "7 True b''\n"


@pytest.mark.parametrize("names", EXAMPLES)
def test_c_libc_and_gnu_syntax_need_only_nasm_beside_the_wheel(windows, tmp_path, names):
    there = windows.run(*textbook_command(tmp_path, names), cwd=tmp_path)
    assert there == textbook_here(tmp_path, names)


def test_a_dynamic_program_runs_with_a_sysroot(windows, tmp_path):
    shutil.copy("/bin/echo", tmp_path)
    make_sysroot(tmp_path / "libraries", tmp_path / "echo")
    command = ["-m", "harness", "run", "./echo", "--sysroot", "libraries", "--", "hello"]
    assert windows.run(*command, cwd=tmp_path) == "hello\n"


def test_a_build_reads_nothing_from_elsewhere_and_is_stopped_in_time(windows, tmp_path):
    (tmp_path / "inside").mkdir()
    (tmp_path / "secret").write_text("treasure")
    sources = {
        "a.asm": 'global _start\n_start: inc%+bin "../secret"',
        "b.c": '#include "../secret"',
        "c.asm": "%rep 1000000\n%rep 1000000\n%assign x 1\n%endrep\n%endrep",
    }
    script = (
        "import sys, harness.cli as c\nfor f in sys.argv[1:]: c.main(['run', f, '--timeout=2'])"
    )
    for name, text in (sources | {"run.py": script}).items():
        (tmp_path / "inside" / name).write_text(text)
    printed = windows.run("run.py", *sources, cwd=tmp_path / "inside")
    assert printed.count("may not read") == 2 and "treasure" not in printed
    assert "c.asm was stopped after 2 s" in printed


ON_A_SHARE = r"""
import os
from harness.linux import sandbox, settings
os.path.realpath = os.path.abspath  # Wine would turn the share into its drive Z:.
work = r"\\server\share\work"
name = sandbox.guest_name(work)
box = sandbox.Sandbox(work, settings.Settings())
print(name, open(box.resolve("C:\\", name + "/file", sandbox.Access.READ)).read())
for other in (name + "/../secret", "/UNC/elsewhere/share/file"):
    try:
        box.resolve(work, other, sandbox.Access.READ)
    except sandbox.Refusal:
        print("refused")
"""


def test_a_folder_on_a_network_share_has_a_name_in_the_guest(windows, tmp_path):
    work = windows.folder / "prefix/dosdevices/unc/server/share/work"
    work.mkdir(parents=True)
    (work / "file").write_text("found")
    (tmp_path / "run.py").write_text(ON_A_SHARE)
    printed = windows.run("run.py", cwd=tmp_path)
    assert printed == "/UNC/server/share/work found\nrefused\nrefused\n"


def test_a_mistake_is_shown_with_its_file_and_line(windows, tmp_path, copier):
    (tmp_path / "мои 日本/état.inc").write_text("\nmov rax, bl\n")
    printed = windows.run("-m", "harness", "run", copier, cwd=tmp_path, succeeds=False)
    assert "мои 日本\\état.inc:2: error" in printed and "Traceback" not in printed


def test_a_recording_from_windows_replays_on_linux(windows, tmp_path):
    there = windows.run(*PLAY, "--record", "run.rec", cwd=tmp_path)
    here = run(sys.executable, "-m", "harness", "run", "--replay", tmp_path / "run.rec", cwd=ROOT)
    assert here == there and PLAYING in here


def test_files_are_read_and_written_only_where_allowed(windows, tmp_path):
    inside = tmp_path / "inside"
    (inside / "out").mkdir(parents=True)
    shutil.copy(need("busybox"), inside)
    (inside / "é.bin").write_bytes(bytes(range(256)) + b"\r\n")
    (tmp_path / "secret").write_text("treasure")

    def busybox(*words, **options):
        command = ["-m", "harness", "run", "busybox", "--write", "out", "--"]
        return windows.run(*command, *words, cwd=inside, **options)

    busybox("cp", "é.bin", "out/copy")
    assert (inside / "out/copy").read_bytes() == (inside / "é.bin").read_bytes()
    assert sorted(busybox("find", ".", "-type", "f").split()) == [
        "./busybox",
        "./out/copy",
        "./é.bin",
    ]
    ways_out = ["../secret", "..\\secret", tmp_path / "secret", f"Z:{tmp_path}/secret"]
    assert "treasure" not in busybox("cat", *ways_out, succeeds=False)
    assert "--write" in busybox("rm", "-f", "é.bin", succeeds=False)
    assert (inside / "é.bin").exists()


def test_the_editor_saves_the_same_level_as_on_linux(windows, tmp_path):
    edit = ["-m", "harness", "run", "--keys", "wait*3 right '#' ctrl-s down '#' ctrl-s q", "--"]
    run(sys.executable, *edit, "--edit", tmp_path / "linux.level", cwd=ROOT)
    here = (tmp_path / "linux.level").read_bytes()
    windows.run(*edit, "--edit", "windows.level", cwd=tmp_path)
    assert (tmp_path / "windows.level").read_bytes() == here
    assert sorted(path.name for path in tmp_path.iterdir()) == ["linux.level", "windows.level"]


def test_the_examples_pass_quietly(windows, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    printed = windows.run("-m", "pytest", "examples", cwd=tmp_path)
    assert " passed" in printed and "skipped" not in printed
    assert "Windows fatal exception" not in printed


@pytest.mark.exhaustive
def test_pip_builds_the_games_from_source(windows, tmp_path):
    windows.run("-m", "ensurepip")
    fresh_checkout(tmp_path / "source")
    offline = ["--isolated", "--no-index", "--no-build-isolation"]
    target = ["--no-deps", "--no-compile", "--target", "site", "./source"]
    windows.run("-m", "pip", "install", *offline, *target, cwd=tmp_path)
    assert PLAYING in run(
        sys.executable, *PLAY, tmp_path / "site/harness/games/baremetal", cwd=ROOT
    )


def test_the_console(windows, tmp_path):
    shutil.copy(ROOT / "tests/harness/console/windows_probe.py", tmp_path)
    with windows.in_terminal("windows_probe.py", cwd=tmp_path) as terminal:
        terminal.expect("é▓ type")
        terminal.send("aé\r\x7f\x1b[A.")
        terminal.expect("hold")
        terminal.send("W\x1b[1;2D")
        terminal.expect("interrupt")
        terminal.send("\x03")
        assert terminal.wait() == 0, terminal.text


def test_the_game_plays_in_the_console(windows, tmp_path):
    with windows.in_terminal("-m", "harness", "run", cwd=tmp_path) as terminal:
        # Wine does not interpret sequences and wraps them like text, so any one word may be cut.
        terminal.until(lambda: re.search(b"PRESS|ANY|KEY", terminal.output))
        assert not re.search(b"POS|ANG|HP", terminal.output)
        terminal.send("\r")
        terminal.until(lambda: re.search(b"POS|ANG|HP", terminal.output))
        terminal.send("q")
        assert terminal.wait() == 0


def test_the_debugger_in_the_console(windows):
    command = ["-m", "harness", "debug", "average.asm"]
    with windows.in_terminal(*command, cwd=ROOT / "examples") as terminal:
        # Wine wraps control sequences like text, so a word may be cut by a line's end.
        for keys, word in (("", b"STOPPED"), ("c", b"SIGFPE"), ("o\r", b"becomes")):
            terminal.send(keys)
            terminal.until(lambda word=word: word in re.sub(rb"[\r\n]", b"", terminal.output), 120)
        terminal.send("q")
        assert terminal.wait() == 0
