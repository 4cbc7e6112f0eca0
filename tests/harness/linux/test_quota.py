"""The cap on what a program writes to disk, and a folder of its own."""

import pytest

import harness
from harness.linux.sandbox import Access, Refusal, Sandbox
from harness.linux.settings import Settings
from tests.support.programs import source

WRITE, CLOSE, SEEK, TRUNCATE, RENAME, MKDIR, CREAT, UNLINK = 1, 3, 8, 77, 82, 83, 85, 87
ENOSPC, EACCES, KIB = -28, -13, 1024
SYSCALL = "f: mov eax, edi\nmov rdi, rsi\nmov rsi, rdx\nmov rdx, rcx\nsyscall\nret"


@pytest.fixture
def call(tmp_path):
    path = source(tmp_path, SYSCALL)
    program = harness.load(path, write=tmp_path, cwd=tmp_path, disk=100 * KIB)
    return lambda *arguments: program.call("f", *arguments).signed.rax


def test_files_together_stop_at_the_cap(call, tmp_path):
    first, second = call(CREAT, "a", 0o600), call(CREAT, "b", 0o600)
    assert call(WRITE, first, bytes(60 * KIB), 60 * KIB) == 60 * KIB
    assert call(WRITE, second, bytes(60 * KIB), 60 * KIB) == ENOSPC
    assert call(TRUNCATE, second, 1 << 40) == ENOSPC
    call(SEEK, second, 1 << 30, 0)
    assert call(WRITE, second, b"x", 1) == ENOSPC
    assert (tmp_path / "b").stat().st_size == 0
    call(SEEK, first, 0, 0)
    assert call(WRITE, first, bytes(60 * KIB), 60 * KIB) == 60 * KIB  # It grows no longer.


def test_names_count_too(call):
    assert [call(MKDIR, f"d{number}", 0o700) for number in range(26)] == [0] * 25 + [ENOSPC]


def test_saving_again_and_again_is_no_burden(call):
    for _ in range(30):
        file = call(CREAT, "new", 0o600)
        assert call(WRITE, file, bytes(40 * KIB), 40 * KIB) == 40 * KIB
        assert (call(CLOSE, file), call(RENAME, "new", "saved")) == (0, 0)


def test_a_removed_file_that_is_still_open_keeps_its_space(call):
    file = call(CREAT, "a", 0o600)
    assert (call(TRUNCATE, file, 90 * KIB), call(UNLINK, "a")) == (0, 0)
    assert call(TRUNCATE, call(CREAT, "b", 0o600), 90 * KIB) == ENOSPC


def test_with_a_folder_of_its_own_the_current_one_is_closed(tmp_path, monkeypatch):
    (tmp_path / "own").mkdir()
    for name in ("own/input", "expected"):
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    program = harness.load(source(tmp_path, SYSCALL), cwd="own")
    assert program.call("f", 2, "input", 0).signed.rax > 0
    assert program.call("f", 2, "../expected", 0).signed.rax == EACCES


def test_a_game_may_save_only_its_own_kind_of_file_and_only_in_the_first_folder(tmp_path):
    (tmp_path / "below").mkdir()
    sandbox = Sandbox(str(tmp_path), Settings(own_pattern="*.voxel*"))
    assert sandbox.resolve(str(tmp_path), "world2.voxel.tmp", Access.CREATE_OR_REMOVE)
    for name, want in (
        ("notes.txt", Access.CREATE_OR_REMOVE),
        ("below/a.voxel", Access.CREATE_OR_REMOVE),
        ("../a.voxel", Access.READ),
    ):
        with pytest.raises(Refusal):
            sandbox.resolve(str(tmp_path), name, want)
