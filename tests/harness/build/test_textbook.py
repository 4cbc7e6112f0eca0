"""Each program must print what its native build prints, through both toolchains."""

import functools
import subprocess

import pytest

import harness
from tests.support import need, textbook

QUICK = ("floats.asm", "from_start.asm", "mixed")


def case(name, compiler):
    """CI builds one program of each kind with zig, and the others with gcc."""
    if name in QUICK and compiler == "gcc":
        return pytest.param(name, compiler)
    in_ci = (compiler == "zig") == (name in textbook.ONE_OF_EACH_KIND)
    return pytest.param(
        name, compiler, marks=pytest.mark.system if in_ci else pytest.mark.exhaustive
    )


CASES = [case(name, compiler) for name in textbook.names() for compiler in ("gcc", "zig")]


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    """The status and output of a program, built as a textbook says and run on the host."""

    @functools.cache
    def outcome(name):
        gcc, folder = need("gcc"), tmp_path_factory.mktemp("native")
        files, arguments, typed = textbook.example(name)
        inputs = [f"{file.stem}.o" if file.suffix == ".asm" else file for file in files]
        for file in (file for file in files if file.suffix == ".asm"):
            nasm = [need("nasm"), "-f", "elf64", file, "-o", f"{file.stem}.o"]
            subprocess.run(nasm, cwd=folder, check=True)
        own_entry = ["-nostartfiles"] if "_start:" in files[0].read_text() else []
        link = [gcc, "-no-pie", "-z", "noexecstack", *own_entry, *inputs, "-lm", "-o", "program"]
        subprocess.run(link, cwd=folder, check=True)
        command = ["./program", *arguments]
        done = subprocess.run(command, cwd=folder, input=typed, capture_output=True)
        assert done.stdout and done.returncode >= 0
        return done.returncode, done.stdout

    return outcome


def test_there_are_thirty():
    assert len(textbook.names()) >= 30 and set(textbook.ONE_OF_EACH_KIND) <= set(textbook.names())


@pytest.mark.parametrize(("name", "compiler"), CASES)
def test_it_prints_what_its_native_build_prints_and_passes_strict_mode(
    name, compiler, native, tmp_path, monkeypatch, capsys
):
    expected = native(name)
    monkeypatch.setenv("HARNESS_CC", compiler)
    monkeypatch.chdir(tmp_path)
    files, arguments, typed = textbook.example(name)
    for strict in (False, True) if (name, compiler) == ("mixed", "gcc") else (True,):
        done = harness.run(files, arguments, stdin=typed, write=tmp_path, strict=strict)
        assert (done.status, done.stdout) == expected
    assert "warning" not in capsys.readouterr().err
