"""`pytest --asm-submissions`: the same tests on each of a class's folders."""

import csv
import os
from types import SimpleNamespace

import pytest

from harness.testing.archives import MAX_FILES
from harness.testing.gradebook import FAILED, Grade, Gradebook, _as_text
from harness.testing.plugin_submissions import ClassRun
from harness.testing.submissions import Submissions
from tests.harness.testing.test_plugin import run_pytest
from tests.support.programs import source

TESTS = """
    import harness, pytest

    pytestmark = pytest.mark.asm(
        "answer.asm", provides=["given.inc"], instructions=10_000, max_output=100_000
    )

    @pytest.mark.parametrize("n", [0, 1])
    def test_call(program, n):
        assert program.call("answer", n).rax == 42 + n

    def test_run(submission):
        path = submission / "answer.asm"
        done = harness.run(path, instructions=10_000, max_output=100_000, write=submission)
        assert done.status == 42

    def test_the_model_answer_is_at_hand():
        assert harness.load("answer.asm").call("answer", 0).rax == 42
"""
START = "global _start\n_start: xor edi, edi\ncall answer\nmov edi, eax\nmov eax, 60\nsyscall\n"
RIGHT = f'%include "given.inc"\n{START}answer: lea rax, [rdi + BASE]\nret\n'
READS = f"""{START}
    answer: push rdi
        mov eax, 2
        mov edi, name
        xor esi, esi
        syscall
        mov edi, eax
        push 0
        xor eax, eax
        mov rsi, rsp
        mov edx, 1
        syscall
        pop rax
        pop rdi
        add rax, rdi
        ret
    name: db "NAME", 0
"""
FLOOD = "answer: mov eax, 1\nmov edi, 1\nlea rsi, [rsp - 9999]\nmov edx, 9999\nsyscall\njmp answer"


def make_class(root):
    """Returns how many of its three tests each submission should pass."""
    source(root, TESTS, "test_answer.py")
    source(root, RIGHT, "answer.asm")
    source(root, "BASE equ 42", "given.inc")
    source(root, "*", "expected.txt")
    submissions = {
        "right": ({"answer.asm": RIGHT, "conftest.py": "1 / 0", "test_x.py": "1 / 0"}, 3),
        "Zoë [late]": ({"hw1/Answer.ASM": RIGHT.replace("\n", "\r\n"), "__MACOSX/x": ""}, 3),
        "=1+1": ({"answer.asm": RIGHT.replace("rdi + ", ""), "answer (1).asm": RIGHT}, 2),
        "own-file": ({"answer.asm": READS.replace("NAME", "own.txt"), "own.txt": "*"}, 3),
        "opens": ({"answer.asm": READS.replace("NAME", str(root / "expected.txt"))}, 0),
        "includes": ({"answer.asm": f'%include "{root / "answer.asm"}"'}, 0),
        "tampers": (
            {"answer.asm": RIGHT.replace("BASE", "BASE + 1"), "given.inc": "BASE equ 41"},
            0,
        ),
        "empty": ({}, 0),
        "hangs": ({"answer.asm": f"{START}answer: jmp answer ; \x1b[2J"}, 0),
        "floods": ({"answer.asm": START + FLOOD}, 0),
        "junk": ({"answer.asm": f"{START}answer: lea rax, [rax + rdi + 42]\nret"}, 1),
        "huge": ({"answer.asm": RIGHT} | {f"{n}.txt": "" for n in range(MAX_FILES)}, 0),
    }
    for name, (files, _) in submissions.items():
        (root / "class" / name).mkdir(parents=True)
        for file, text in files.items():
            (root / "class" / name / file).parent.mkdir(exist_ok=True)
            (root / "class" / name / file).write_bytes(text.encode())
    if os.name != "nt":
        (root / "class/empty/answer.asm").symlink_to(root / "answer.asm")
    return {name: passed for name, (_, passed) in submissions.items()}


@pytest.mark.system
@pytest.mark.parametrize("workers", [pytest.param("0", marks=pytest.mark.exhaustive), "2"])
def test_a_class(tmp_path, workers):
    expected = make_class(tmp_path)
    options = "--asm-submissions", "class", "--asm-csv=out/marks.csv", "--asm-reports=out"
    output = run_pytest(tmp_path, *options, workers=workers).stdout
    assert f"{sum(expected.values()) + 1} passed" in output
    table = output.partition("= submissions =")[2].splitlines()
    for name, passed in expected.items():
        assert any(line.startswith(name) and f" {passed}/3" in line for line in table), output

    with open(tmp_path / "out/marks.csv", encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == [
        "submission",
        "passed",
        "total",
        "test_call[0]",
        "test_call[1]",
        "test_run",
        "notes",
    ]
    assert {row[0].lstrip("'"): int(row[1]) for row in rows} == expected
    assert ["'=1+1", "2", "3", "1", "0", "1", "graded answer.asm, not answer (1).asm"] in rows

    reports = {name: (tmp_path / f"out/{name}.txt").read_text("utf-8") for name in expected}
    assert "answer.asm is missing; the submission has no files" in reports["empty"]
    assert "note: graded answer.asm, not answer (1).asm" in reports["=1+1"]
    assert "not returned after 10,000 instructions" in reports["hangs"]
    assert "printed more than 100,000 bytes" in reports["floods"]
    assert "the junk that the harness put in rax" in reports["junk"]
    assert "more than 2,000 files" in reports["huge"]
    assert reports["right"].startswith("right: 3 of 3 tests passed")
    for report in reports.values():
        assert len(report) < 20_000
        assert not any(text in report for text in ("\x1b", "harness-class", "rdi + BASE"))


def test_chosen_submissions_and_what_their_reports_say(tmp_path):
    tests = """
        import harness

        def test_one(program):
            assert program.call("f", harness.i32(3)).signed.eax == sum(n for n in [1, 2])

        def test_status(submission):
            assert harness.run(submission / "f.asm").status == 1

        def test_output(submission):
            assert b"1\\n" * 50 + b"2\\n" == b"1\\n" * 50 + b"3\\n"

        def test_list(submission):
            assert [1, 2] == [1, 3]
    """
    source(tmp_path, tests, "test_f.py")
    (tmp_path / "class").mkdir()
    code = "global _start\nf: mov eax, -3\nret\n_start: mov eax, 60\nsyscall"
    for name in ("one.asm", "one-too.asm"):
        source(tmp_path / "class", code, name)
    options = "--asm-submissions=class", "--asm-only=one", "--asm-reports=out"
    output = run_pytest(tmp_path, *options).stdout
    assert "4 failed in" in output
    assert "where -3 = Signed(rax=4294967293, eax=-3).eax" in output
    assert "3 = i32(3)" in output
    (report,) = (tmp_path / "out").iterdir()
    lines = [line for line in report.read_text().splitlines() if line]
    assert [line for line in lines if not line.startswith(("failed", "---"))][:9] == [
        "one: 0 of 4 tests passed",
        "note: graded one.asm as f.asm",
        "assert -3 == 3",
        "  where -3 = call('f', 3).signed.eax",
        "assert 0 == 1",
        "  where 0 = run('f.asm').status",
        r"assert ...b'2\n' == ...b'3\n'",
        "  They first differ in line 51, after 100 bytes.",
        "assert [1, 2] == [1, 3]",
    ]
    assert not any("-v" in line for line in lines)


def test_a_copy_that_a_test_has_changed_is_made_afresh(tmp_path):
    (tmp_path / "class/a").mkdir(parents=True)
    source(tmp_path, "the teacher's", "driver.c")
    submissions = Submissions(tmp_path / "class")
    folder = submissions.folder("a", tmp_path, ["driver.c"])
    source(folder, "the student's own", "driver.c")
    source(folder, "", "output.txt")
    assert submissions.folder("a", tmp_path, ["driver.c"]) == folder
    assert [path.read_text() for path in folder.iterdir()] == ["the teacher's"]
    submissions.close()
    assert not folder.exists()


def test_a_students_loose_python_file_is_not_collected(tmp_path):
    submissions = Submissions(tmp_path)
    run = ClassRun(SimpleNamespace(option=SimpleNamespace(tbstyle="no")), submissions, print)
    assert run.pytest_ignore_collect(tmp_path / "first_1001_50001_my_test.py")
    assert run.pytest_ignore_collect(tmp_path / "test_sum.py") is None
    submissions.close()


def test_a_long_name_leaves_room_for_the_failure():
    name = "A Student With A Long Name_48201_assignsubmission_file_"
    book = Gradebook([name])
    book.add(name, "test_sum", 0, Grade(FAILED, "sum.asm is missing"))
    assert [line for line, _ in book.table(80)][1:] == [
        f"{name}      0/1",
        "    test_sum: sum.asm is missing",
    ]


def test_a_test_whose_worker_died_still_counts(tmp_path):
    for name in ("ok", "ok-2"):
        (tmp_path / name).mkdir()
    submissions = Submissions(tmp_path)
    run = ClassRun(SimpleNamespace(option=SimpleNamespace(tbstyle="no")), submissions, print)
    run.pytest_runtest_logreport(SimpleNamespace(failed=True, nodeid="test_a.py::test_f[ok-2-7]"))
    assert [line.split()[:3] for line, _ in run._book.table(80)][1:] == [
        ["ok-2", "0/1", "test_f[7]:"]
    ]
    submissions.close()


def test_names_stay_text_in_a_spreadsheet():
    changed = ["=cmd()", "+1", "-x", "@a", "007", "1e5", "1-2", "mar1", "123456789012345", "TRUE"]
    assert [_as_text(name) for name in changed] == [f"'{name}" for name in changed]
    kept = ["alice", "s123", "20231234", "mary", "a=b", "test_x[1-2]"]
    assert [_as_text(name) for name in kept] == kept
    assert _as_text("\t=1\x1b[2J") == r"\t=1\x1b[2J"
