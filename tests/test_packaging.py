"""Building and installing the project. The system tests among these reach the package indexes."""

import io
import itertools
import os
import re
import shutil
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from harness.build.tools import find_linker, is_native
from tests.support import ROOT, need
from tests.support.packaging import (
    EXAMPLES,
    PLAY,
    PLAYING,
    fresh_checkout,
    make_package,
    only_nasm,
    path_without,
    run,
    textbook_command,
    textbook_here,
)

pytestmark = pytest.mark.skipif(not is_native(), reason="takes an x86-64 Linux machine apart")

GAMES = ["baremetal", "voxel"]
LINKERS = ["ld", "ld.*", "*-ld"]
NOBODY = 65534


def segments(image):
    loaded = ELFFile(io.BytesIO(image)).iter_segments("PT_LOAD")
    return [(s["p_flags"], s["p_vaddr"], s["p_memsz"]) for s in loaded]


def contents(image):
    elf = ELFFile(io.BytesIO(image))
    return [elf.get_section_by_name(name).data() for name in (".text", ".rodata")]


@pytest.fixture
def checkout(tmp_path):
    return fresh_checkout(tmp_path / "my chéckout")


@pytest.mark.system
def test_a_wheel_from_the_sdist_needs_no_make_and_holds_what_make_builds(tmp_path, checkout):
    with tarfile.open(make_package("sdist", checkout, tmp_path / "sdist")) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # new in 3.11.4
        archive.extractall(tmp_path / "unpacked")
    (source,) = (tmp_path / "unpacked").iterdir()
    tools = path_without(tmp_path / "bin", "make", "nasm")
    tools["NASM"] = shutil.which("nasm") or str(ROOT / "build/tools/bin/nasm")
    tools["PATH"] += os.pathsep + str(ROOT / "build/tools/bin")
    tools["LINKER"] = find_linker()[0]
    wheel = make_package("wheel", source, tmp_path / "wheel", env=tools)
    assert wheel.name.endswith("-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        for game in GAMES:
            packed = archive.read(f"harness/games/{game}")
            assert contents(packed) == contents((ROOT / game).read_bytes())
        assert "harness/games/asm/include/macros.inc" in archive.namelist()
        archive.extractall(tmp_path / "site")
    site = {"PYTHONPATH": str(tmp_path / "site"), "PATH": ""}
    assert PLAYING in run(sys.executable, *PLAY, "--screenshot", "a.png", cwd=tmp_path, env=site)


@pytest.mark.parametrize("game", GAMES)
def test_no_page_of_a_game_has_two_uses(game):
    layout = segments((ROOT / game).read_bytes())
    assert [flags for flags, _, _ in layout] == [4, 5, 6]  # r--, r-x, rw-
    for (_, start, size), (_, following, _) in itertools.pairwise(layout):
        assert (start + size - 1) >> 12 < following >> 12


@pytest.mark.parametrize("absent, package", [(["nasm"], "nasm"), (LINKERS, "lld")])
def test_without_apt_a_missing_tool_is_named_with_its_command(tmp_path, checkout, absent, package):
    need("nasm")
    fedora = path_without(tmp_path / "bin", "apt-get", "dnf", *absent)
    (tmp_path / "bin/dnf").symlink_to(shutil.which("true"))
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['ziglang'] = None")
    fedora["PYTHONPATH"] = str(tmp_path)
    for command in (["make"], [sys.executable, "-m", "hatchling", "build", "-t", "wheel"]):
        printed = run(*command, cwd=checkout, env=fedora, succeeds=False)
        assert f"with: sudo dnf install {package}\n" in printed
        assert "Traceback" not in printed


@pytest.mark.system
def test_on_a_mac_make_links_with_zigs_lld_and_a_changed_include_rebuilds(tmp_path, checkout):
    mac = path_without(tmp_path / "bin", "uname", *LINKERS)
    (tmp_path / "bin/uname").write_text("#!/bin/sh\necho Darwin arm64")
    (tmp_path / "bin/uname").chmod(0o755)
    printed = run("make", "baremetal", f"PYTHON={sys.executable}", cwd=checkout, env=mac)
    assert "zig-ld" in printed
    assert PLAYING in run(sys.executable, *PLAY, checkout / "baremetal", cwd=ROOT)
    run("make", "--question", "baremetal", cwd=checkout)
    changed = "--assume-new=asm/include/macros.inc"
    run("make", "--question", changed, "baremetal", cwd=checkout, succeeds=False)


@pytest.mark.system
@pytest.mark.parametrize("names", EXAMPLES)
def test_with_ziglang_there_need_be_no_compiler_and_no_linker(tmp_path, names):
    environment = {"PATH": only_nasm(tmp_path / "bin"), "PYTHONPATH": str(ROOT)}
    printed = run(sys.executable, *textbook_command(tmp_path, names), cwd=tmp_path, env=environment)
    assert printed.endswith(textbook_here(tmp_path, names))  # It may say that it builds musl.


@pytest.mark.exhaustive
def test_make_sets_up_a_bare_machine_without_root():
    need("apt-get")
    with tempfile.TemporaryDirectory() as name:  # tmp_path is closed to other users
        home = Path(name)
        checkout = fresh_checkout(home / "my checkout")
        bare = path_without(home / "bin", "nasm", *LINKERS) | {"HOME": name, "PYTHONPATH": name}
        (home / "ensurepip.py").write_text("raise SystemExit('as without python3-venv')")
        options = {"cwd": checkout, "env": bare}
        if os.geteuid() == 0:
            run("chown", "-hR", NOBODY, home)
            options |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        printed = run("make", "-j2", "build/venv/runtime", **options)
        assert re.search(r"^build/tools/bin/nasm .*^build/tools/bin/\S+ld ", printed, re.M | re.S)
        assert "Fetching python3-pip-whl" in printed
        assert run(checkout / "baremetal", "--version").startswith("baremetal")
        harness = checkout / "build/venv/bin/harness"
        assert PLAYING in run(harness, *PLAY[2:], **options)
        (checkout / "a.asm").write_text("global _start\n_start: mov eax, 60\nxor edi, edi\nsyscall")
        assert run(harness, "run", "a.asm", **options) == ""
        assert "Fetching" not in run("make", "build/venv/runtime", **options)


@pytest.mark.system
def test_pip_installs_from_a_git_url_with_no_nasm_and_no_make(tmp_path, checkout):
    need("apt-get")
    git = [need("git"), "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@invalid"]
    for words in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(*git, *words)
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    options = {"cwd": tmp_path, "env": path_without(tmp_path / "bin", "nasm", "make")}
    pip = [sys.executable, "-m", "pip", "--python", python]
    run(*pip, "install", "--no-compile", f"git+{checkout.as_uri()}", **options)
    shutil.rmtree(checkout)
    assert PLAYING in run(python, *PLAY, **options)
    assert "--asm-cov" in run(python, "-m", "pytest", "--help", **options)
