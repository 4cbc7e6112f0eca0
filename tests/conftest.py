"""Lets the tests pass, with skips, on a host that cannot execute x86-64 Linux programs.

There, a test is skipped when it is about to start one. `--foreign` makes x86-64 Linux act as such a
host, and Landlock then refuses any such program that a test starts by a way that we did not see.
CI repeats under it the tests that `--list-starters` has found to start programs.
"""

import os
import platform
import re
import signal
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

from harness.build import confine, tools

HOST_FOLDERS = ["/usr", "/bin", "/lib", "/lib64", "/opt", sys.prefix, sys.base_prefix]
HOST_FOLDERS += [str(tools.FETCHED.parent)]
#: These do the same on every host.
PORTABLE = re.compile(r"python[\d.]*|nasm|zig|qemu-system-.*|(.*-)?ld(\.lld)?")


def pytest_addoption(parser):
    parser.addoption("--foreign", action="store_true", help="act as another kind of host")
    parser.addoption("--list-starters", metavar="FILE", help="add the tests that start programs")
    parser.addoption("--only-listed", metavar="FILE", help="run only the tests in this list")


def pytest_configure(config):
    # A shell's background job ignores SIGINT, and the programs that tests start would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if config.getoption("--foreign"):
        act_as_foreign()
    if not tools.is_native():
        sys.addaudithook(skip_at_guest_program)
    if path := config.getoption("--list-starters"):
        sys.addaudithook(starter_lister(os.path.abspath(path)))


def pytest_collection_modifyitems(config, items):
    if path := config.getoption("--only-listed"):
        listed = set(Path(path).read_text("utf-8").splitlines())
        items[:] = [item for item in items if item.nodeid in listed]


def first_bytes(program, cwd):
    try:
        with open(os.path.join(cwd or "", program), "rb") as file:
            return file.read(20)
    except OSError:
        return b""


def skip_at_guest_program(event, arguments):
    if event == "subprocess.Popen" and arguments[0]:
        program, _, cwd, _ = arguments
        head, path = first_bytes(program, cwd), Path(cwd or "", program).resolve()
        is_the_hosts = any(path.is_relative_to(Path(each).resolve()) for each in HOST_FOLDERS)
        if head[:4] == b"\x7fELF" and head[18:] == b"\x3e\0" and not is_the_hosts:
            pytest.skip("needs x86-64 Linux")


def starter_lister(path):
    def note(event, arguments):
        if event == "subprocess.Popen":
            program, _, cwd, _ = arguments
            is_a_builds = sys._getframe(3).f_globals["__name__"] == "harness.build.limits"
            is_script = first_bytes(program, cwd)[:2] == b"#!"
            if is_a_builds or is_script or PORTABLE.fullmatch(Path(program).name):
                return
        elif event != "open" or not str(arguments[0]).startswith("/proc/"):
            return
        if test := os.environ.get("PYTEST_CURRENT_TEST"):
            with open(path, "a", encoding="utf-8") as file:
                print(test.rpartition(" ")[0], file=file)

    return note


def act_as_foreign():
    """As far as can be, this is macOS on Arm: zig is the compiler, and there is no /proc."""
    if not confine.can_confine():
        raise pytest.UsageError("--foreign needs Linux with Landlock")
    if find_spec("wasmtime"):
        import_module("wasmtime")  # It picks its library by the machine's name.
    tools.is_native = lambda: False
    platform.machine = lambda: "arm64"
    os.environ.pop("CI", None)
    os.environ["HARNESS_CC"] = "zig"
    if tools.which("ld.lld"):  # It lays a program out as zig's does.
        os.environ["LINKER"] = "ld.lld"

    def no_proc(event, arguments):
        is_proc = event == "open" and str(arguments[0]).startswith("/proc/")
        if is_proc and os.environ.get("PYTEST_CURRENT_TEST"):
            raise FileNotFoundError(arguments[0])

    sys.addaudithook(no_proc)
    confine.restrict(map(Path, HOST_FOLDERS), confine.EXECUTE_FILE)
