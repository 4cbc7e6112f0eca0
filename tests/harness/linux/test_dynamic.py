"""Dynamically linked programs, held against the host's own loader and kernel."""

import os
import shutil
import subprocess

import pytest

import harness
from harness.build.options import build_options
from harness.programs import open_image
from tests.support import need, need_native

MAIN = r"""
    #include <math.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    int counted(void);
    int main(int count, char **words) {
        if (count > 1) return fopen(words[1], "r") != NULL;
        printf("%d %.4f %d\n", counted(), cbrt(count + 1.0), sbrk(4096) != (void *)-1);
        printf("%lx %lx\n", (long)counted, (long)fputs);
        return 3;
    }
"""
LIBRARY = "static __thread int n = 41; int counted(void) { return ++n; }"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Builds the program, with a library of its own in `lib/` beside it."""

    def build(compiler="gcc", *flags):
        folder = tmp_path_factory.mktemp("dynamic")
        (folder / "lib").mkdir()
        (folder / "main.c").write_text(MAIN)
        (folder / "own.c").write_text(LIBRARY)
        library = ["-shared", "-fPIC", "-z", "max-page-size=0x200000", "-o", "lib/libown.so"]
        program = ["main.c", "-Llib", "-lown", "-lm", "-Wl,-rpath,$ORIGIN/lib", "-o", "main"]
        for words in (["own.c", *library], [*flags, *program]):
            subprocess.run([need(compiler), *words], cwd=folder, check=True)
        return folder / "main"

    return build


@pytest.fixture(scope="module")
def program(built):
    return built("gcc", "-fPIE", "-pie")


def test_it_runs_as_on_linux_with_each_library_where_its_symbols_say(program):
    done = harness.run(program)
    native = subprocess.run([program], capture_output=True)
    first, second = done.stdout.splitlines()
    assert (done.status, first, done.stderr) == (3, native.stdout.splitlines()[0], b"")
    image = open_image(program)
    addresses = [int(word, 16) for word in second.split()]
    assert [image.symbols.name(address) for address in addresses] == ["counted", "fputs"]
    assert all(map(image.is_library, addresses))
    assert image.library_name(image.symbols["printf@plt"].address) == "printf"


@pytest.mark.system
@pytest.mark.parametrize("command", ["gcc -no-pie", "gcc -s -fno-plt", "musl-gcc"])
def test_other_kinds(built, command):
    path = built(*command.split())
    expected = subprocess.run([path], capture_output=True).stdout.splitlines()[0]
    assert harness.run(path).stdout.splitlines()[0] == expected


@pytest.mark.system
@pytest.mark.parametrize("command", ["sort -rn", "sed s/1/one/"])
def test_the_systems_own_programs_pass_strict_mode(command):
    need_native()
    name, *words = command.split()
    lines = b"".join(b"%d\n" % (n * 37 % 101) for n in range(100))
    native = subprocess.run(command.split(), input=lines, capture_output=True, check=True)
    done = harness.run(need(name), words, stdin=lines, strict=True)
    assert (done.status, done.stdout) == (0, native.stdout)


def test_the_guest_gains_no_other_file(program):
    libc = open_image(program).libraries[-1].path
    for name in (libc.with_name("libc.a"), "/etc/passwd"):
        assert os.path.exists(name) and harness.run(program, [name]).status == 0


def test_a_sysroot_serves_in_place_of_the_host(program, tmp_path):
    loader, *libraries = open_image(program).libraries
    with pytest.raises(harness.LoadError, match=f"needs {loader.name}, which is not in"):
        open_image(program, build_options(sysroot=tmp_path))
    (tmp_path / "lib64").mkdir()
    (tmp_path / "usr/lib").mkdir(parents=True)
    shutil.copy(loader.path, tmp_path / "the-loader")
    (tmp_path / "lib64" / loader.name).symlink_to("/the-loader")
    for library in libraries:
        shutil.copy(library.path, tmp_path / "usr/lib" / library.name)
    image = open_image(program, build_options(sysroot=tmp_path))
    assert [each.name for each in image.libraries if not each.path.is_relative_to(tmp_path)] == [
        "libown.so"
    ]
    assert harness.run(program, sysroot=tmp_path).status == 3


def test_a_library_outside_the_sandbox_is_refused_and_a_missing_one_named(program, tmp_path):
    moved = shutil.copy(program, tmp_path)
    with pytest.raises(harness.LoadError, match=r"needs libown\.so, which was not found"):
        open_image(moved)
    (tmp_path / "lib").symlink_to(program.parent / "lib")
    with pytest.raises(harness.LoadError, match="may not read; to allow it, add --read"):
        open_image(moved)
    assert harness.run(moved, read=program.parent).status == 3
