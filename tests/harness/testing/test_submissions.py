"""`pytest --asm-submissions`: the same tests on each of a class's folders."""

import csv
import io
import os
import zipfile
from types import SimpleNamespace

import pytest

from harness.errors import BuildError
from harness.testing.gradebook import FAILED, Grade, Gradebook, _as_text
from harness.testing.plugin_submissions import ClassRun
from harness.testing.submissions import Submissions
from harness.testing.uploads import MAX_BYTES, MAX_FILES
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
        "=1+1": ({"answer.asm": RIGHT.replace("rdi + ", "")}, 2),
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
    assert header == ["submission", "passed", "total", "test_call[0]", "test_call[1]", "test_run"]
    assert {row[0].lstrip("'"): int(row[1]) for row in rows} == expected
    assert ["'=1+1", "2", "3", "1", "0", "1"] in rows

    reports = {name: (tmp_path / f"out/{name}.txt").read_text("utf-8") for name in expected}
    assert "answer.asm is missing; the folder has given.inc" in reports["empty"]
    assert "not returned after 10,000 instructions" in reports["hangs"]
    assert "printed more than 100,000 bytes" in reports["floods"]
    assert "the junk that the harness put in rax" in reports["junk"]
    assert "more than 2,000 files" in reports["huge"]
    assert reports["right"].startswith("right: 3 of 3 tests passed")
    for report in reports.values():
        assert len(report) < 20_000
        assert not any(text in report for text in ("\x1b", "harness-class", "rdi + BASE"))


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


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return data.getvalue()


@pytest.fixture
def hand_in(tmp_path):
    """Writes a class's files, and gives the text of each student's sum.asm, or the error."""

    def graded_file(submissions, name):
        try:
            (path,), _ = submissions.locate([submissions.folder(name, tmp_path, []) / "sum.asm"])
        except BuildError as error:
            return str(error)
        assert path.suffix.lower() == ".asm"
        return path.read_text()

    def write(files):
        for name, contents in files.items():
            path = tmp_path / "class" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        submissions = Submissions(tmp_path / "class")
        try:
            return {name: graded_file(submissions, name) for name in submissions.names}
        finally:
            submissions.close()

    return write


def test_exports_that_have_no_folder_for_each_student(hand_in):
    files = {
        "first_1001_50001_sum.asm": "a",
        "first_1001_50002_notes.txt": "",
        "second_LATE_1002_50003_sum-1.asm": "b",
        "third_1003_50004_lab.zip": zipped({"lab/sum.asm": "c"}),
        "Lab 3_s42_attempt_2026-03-01-10-15-00_sum.asm": "d",
        "Lab 3_s42_attempt_2026-03-01-10-15-00.txt": "the site's receipt",
        "fifth.zip": zipped({"sum.asm": "e"}),
        "index.html": "",
        "test_sum.py": "",
    }
    assert hand_in(files) == {
        "first_1001": "a",
        "second_LATE_1002": "b",
        "third_1003": "c",
        "Lab 3_s42": "d",
        "fifth": "e",
    }


@pytest.mark.parametrize(
    "files",
    [
        {"Sum (1).asm": "right"},
        {"lab/sum(2).asm": "right"},
        {"sum.asm.txt": "right"},
        {"sum.asm": "right", "sum (1).asm": "", "sum.asm.txt": "", "old.zip": "damaged"},
        {"src/sum.asm": "right", "sum-1.asm": "", "old.zip": zipped({"sum.asm": ""})},
        {"Lab.ZIP": zipped({"lab\\sum.asm": "right", "__MACOSX/sum.asm": ""}), "report.pdf": ""},
        {"lab.zip": zipped({"./sum.asm": "right"})},
    ],
    ids=lambda files: " ".join(files),
)
def test_the_file_is_found_as_students_save_it(hand_in, files):
    assert hand_in({f"a/{name}": contents for name, contents in files.items()}) == {"a": "right"}


def test_a_file_is_not_guessed(hand_in):
    files = {
        "two/sum (1).asm": "",
        "two/sum (2).asm": "",
        "other/sum2.asm": "",
        "damaged/lab.zip": "no archive",
        "outside/lab.zip": zipped({"../sum.asm": ""}),
        "large/lab.zip": zipped({"sum.asm": bytes(MAX_BYTES + 1)}),
    }
    assert hand_in(files) == {
        "two": "more than one file could be sum.asm: sum (1).asm, sum (2).asm",
        "other": "sum.asm is missing; the folder has sum2.asm",
        "damaged": "cannot unpack lab.zip: File is not a zip file",
        "outside": "sum.asm is missing; the folder has nothing",
        "large": "the submission has more than 2,000 files or 64 MiB",
    }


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
