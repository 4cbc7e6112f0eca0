"""What a stranger's program can and cannot do to the host's files."""

import os

import pytest

import harness
from harness.linux.sandbox import Access, Refusal, Sandbox
from harness.linux.settings import Settings
from tests.support import need
from tests.support.differential import emulate, files_in, native_only

pytestmark = native_only


@pytest.fixture
def work(tmp_path, monkeypatch):
    work = tmp_path / "work"
    for folder in (work / "out", work / "outer", tmp_path / "private"):
        folder.mkdir(parents=True)
    (tmp_path / "private/secret").write_text("hidden")
    (work / "given").write_text("shown")
    (work / "out/door").symlink_to("../../private")
    (work / "out/dangling").symlink_to("../../private/new")
    (work / "out/loop").symlink_to("loop/../door/secret")
    monkeypatch.chdir(work)
    return work


def busybox(command, **access):
    with harness.start(need("busybox"), command.split(), **{"write": ["out"]} | access) as run:
        run.step(5)
    return run


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("cat ../private/secret", "--read"),
        ("cat ../private/missing", "--read"),
        ("cat ../private/../work/given", "--read"),
        ("cat out/door/secret", "--read"),
        ("stat ../private/secret", "--read"),
        ("ls ..", "--read"),
        ("tee given", "--write"),
        ("tee outer/new", "--write"),
        ("tee out/../new", "--write"),
        ("tee out/dangling", "--write"),
        ("truncate -s 0 given", "--write"),
        ("chmod 777 given", "--write"),
        ("touch given", "--write"),
        ("ln given out/hard", "--write"),
        ("ln -s ../../private/secret out/result", "--read"),
        ("ln -s door/secret out/result", "--read"),
        ("ln -s /proc/self/environ out/result", "--read"),
        ("ln -s later/../../private/secret out/result", "in the middle"),
        ("mv -f out/loop moved", "--write"),
        ("mv given out/", "--write"),
        ("unlink given", "--write"),
        ("mkdir new", "--write"),
        ("rmdir outer", "--write"),
        ("rmdir out", "--write"),
    ],
)
def test_a_refusal_names_its_option_and_changes_nothing(command, option, work):
    before = files_in(work.parent)
    run = busybox(command)
    assert b"Permission denied" in run.output and b"hidden" not in run.output
    assert any(option in note for note in run.notes)
    after = files_in(work.parent)
    after.pop("work/out/given", None)  # `mv` falls back on copying
    assert after == before


def test_options_let_it_through(work):
    assert busybox("cat given out/door/secret", read=["../private"]).output == b"shownhidden"
    assert busybox(f"mkdir -p {work}/out/a/b").notes == []
    assert (work / "out/a/b").is_dir()


@pytest.mark.parametrize("name", ["out/loop", "/proc/self/environ", "/dev/../proc/self/environ"])
def test_names_that_lead_nowhere(name, work):
    run = busybox(f"cat {name}", read=["/"])
    assert run.status == 1 and b"can't open" in run.output


@pytest.mark.parametrize("move", ["mv out/a/b/link out", "mv out/a/b out", "ln out/a/b/link out"])
def test_a_link_cannot_be_moved_so_that_it_leads_out(move, work):
    (work / "out/a/b").mkdir(parents=True)
    assert busybox("ln -s ../../../private/secret out/a/b/link").status == 0  # work/private
    assert "may not make a link" in busybox(move).notes[0]
    links = [path for path in (work / "out").rglob("*") if path.name == "link"]
    assert links == [work / "out/a/b/link"]


def test_no_set_uid_bit_is_made(work):
    assert busybox("touch out/tool").status == busybox("chmod 6755 out/tool").status == 0
    assert (work / "out/tool").stat().st_mode & 0o7777 == 0o755


def test_a_descriptor_for_reading_gives_no_other_right(work, assembled):
    before = files_in(work)
    body = "sys 2, name | sys 91, 3, 0o777 | show rax | sys 77, 3 | show rax | sys 60"
    output = emulate(assembled(body + '| name: db "given", 0')).stdout
    assert list(memoryview(output).cast("q")) == [-13, -22] and files_in(work) == before


def test_a_fifo_is_refused_without_waiting(work):
    os.mkfifo("fifo")
    assert "FIFO" in busybox("cat fifo").notes[0]


def test_a_name_in_a_note_stays_text(work):
    assert "\\x1b[2J" in busybox("cat ../\x1b[2J").notes[0]


def test_own_files_include_the_names_beside_them_and_beside_their_targets(work):
    (work / "link").symlink_to("../private/secret")
    sandbox = Sandbox(str(work), Settings(own_files=[work / "link"]))
    for name in ("link", "link.tmp", "../private/secret", "../private/secret.recovered"):
        assert sandbox.resolve(
            str(work), name, Access.CREATE_OR_REMOVE, follow=False
        ) == os.path.abspath(name)
    for name, want in (
        ("given", Access.CREATE_OR_REMOVE),
        ("../private/other", Access.READ),
        ("../private", Access.READ),
    ):
        with pytest.raises(Refusal):
            sandbox.resolve(str(work), name, want)


def test_only_the_terminals_and_the_locales_variables_are_seen():
    run = emulate(need("busybox"), "env", options=["--env", "A=b"])
    assert {line for line in run.stdout.split() if b"LC_" not in line} == {b"LANG=C", b"A=b"}
