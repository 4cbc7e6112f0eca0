"""Which rows a class's folder gives, and which of a student's files is graded."""

import gzip
import io
import tarfile
import zipfile

import pytest

from harness.errors import BuildError
from harness.testing import archives
from harness.testing.gradebook import PASSED, Grade, Gradebook
from harness.testing.submissions import Submissions
from tests.support.programs import source

ATTEMPT = "Lab 3_{}_attempt_2026-03-0{}-10-15-00{}".format


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return data.getvalue()


def tarred(members, compression="gz", links=()):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode=f"w:{compression}") as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
        for name, kind, target in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, target
            archive.addfile(member)
    return data.getvalue()


@pytest.fixture
def hand_in(tmp_path):
    """Writes a class's files. The teacher provides driver.c and given.inc."""
    source(tmp_path, "the teacher's", "driver.c")
    source(tmp_path, "the teacher's", "given.inc")
    made = []

    def write(files):
        for name, contents in files.items():
            path = tmp_path / "class" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        made.append(Submissions(tmp_path / "class"))
        return made[-1]

    yield write
    for submissions in made:
        submissions.close()


def locate(submissions, name, *wanted):
    folder = submissions.folder(name, submissions.root.parent, ["driver.c", "given.inc"])
    paths, _ = submissions.locate([folder / each for each in wanted])
    return paths


def graded(submissions, wanted=("sum.asm", "driver.c")):
    """The text of each student's first wanted file, or else the error."""
    texts = {}
    for name in submissions.names:
        try:
            path, *_ = locate(submissions, name, *wanted)
        except BuildError as error:
            texts[name] = str(error)
        else:
            assert path.suffix.lower() in (".asm", ".s")
            texts[name] = path.read_text()
    return texts


def notes(submissions):
    """The notes in the table."""
    book = Gradebook(submissions.names)
    for name in submissions.names:
        book.add(name, "test_sum", 0, Grade(PASSED))
        book.add_notes(name, submissions.notes(name), submissions.graded_files(name))
    return [line.partition("note: ")[2] for line, _ in book.table(200) if "note: " in line]


def test_exports_that_have_no_folder_for_each_student(hand_in):
    submissions = hand_in(
        {
            "first_1001_50001_sum.asm": "a",
            "first_1001_50002_notes.txt": "",
            "second_LATE_1002_50003_sum-1.asm": "b",
            "third_1003_50004_lab.zip": zipped({"lab/sum.asm": "c"}),
            ATTEMPT("s42", 1, "_sum.asm"): "d",
            ATTEMPT("s42", 1, ".txt"): "the site's receipt",
            ATTEMPT("s43", 1, ".txt"): "a receipt for no file",
            "fifth.zip": zipped({"sum.asm": "e"}),
            "sixth.tar.gz": tarred({"./lab/sum.asm": "f"}),
            "seventh.rar": "",
            "index.html": "",
        }
    )
    assert graded(submissions) == {
        "first_1001": "a",
        "second_LATE_1002": "b",
        "third_1003": "c",
        "Lab 3_s42": "d",
        "Lab 3_s43": "sum.asm is missing; the submission has no files",
        "fifth": "e",
        "sixth": "f",
    }
    assert submissions.ignored == ["index.html", "seventh.rar"]
    assert notes(submissions) == []


def test_a_loose_source_is_graded_if_the_test_wants_one_file(hand_in):
    submissions = hand_in({"ann.asm": "a", "bob_sum.s.txt": "b", "cy.c": ""})
    assert graded(submissions) == {
        "ann": "a",
        "bob_sum": "b",
        "cy": "sum.asm is missing; the submission has cy.c",
    }
    assert notes(submissions) == ["graded ann.asm as sum.asm", "graded bob_sum.s.txt as sum.asm"]
    two_files = graded(submissions, ["sum.asm", "max.asm"])
    assert two_files["ann"] == "sum.asm is missing; the submission has ann.asm"


def test_uploads_under_one_name_get_a_row_each(hand_in):
    files = {"ann/sum.asm": "a", "ann.zip": zipped({"sum.asm": "b"}), "Ann.asm": "c"}
    submissions = hand_in(files | {"bo_100/sum.asm": "d", "bo_100_200_sum.asm": "e"})
    texts = {"ann": "a", "ann.zip": "b", "Ann.asm": "c", "bo_100": "d", "bo_100+": "e"}
    assert graded(submissions) == texts
    assert "see also the row ann.zip" in notes(submissions)


def test_the_last_attempt_that_has_code_is_graded(hand_in):
    submissions = hand_in(
        {
            ATTEMPT("pat", 1, "_sum.asm"): "old",
            ATTEMPT("pat", 2, "_lab.zip"): zipped({"sum.asm": "new"}),
            ATTEMPT("pat", 3, "_report.pdf"): "",
            "lee_100_999_sum.asm": "old",
            "lee_100_1000_sum.asm": "new",
        }
    )
    assert graded(submissions) == {"Lab 3_pat": "new", "lee_100": "new"}
    assert notes(submissions) == [
        "graded the attempt of 2026-03-02-10-15-00, not 2026-03-01-10-15-00, 2026-03-03-10-15-00",
        "graded lee_100_1000_sum.asm, not lee_100_999_sum.asm",
    ]


RIGHT = {"sum.asm": "right"}


@pytest.mark.parametrize(
    "files",
    [
        {"Sum (1).asm": "right"},
        {"lab/sum(2).asm": "right"},
        {"sum.asm.txt": "right"},
        {"sum (1).asm": "right", "sum (2).asm": "right", "checksum.asm": ""},
        {"Lab.ZIP": zipped({"lab\\sum.asm": "right", "__MACOSX/sum.asm": ""}), "report.pdf": ""},
        {"lab.zip": zipped({"./sum.asm": "right"})},
        {"lab.zip": zipped(RIGHT), "driver.c": ""},
        {"lab.zip": zipped(RIGHT), "helper.asm": ""},
        {"lab.zip": zipped({"inner.tgz": tarred(RIGHT)})},
        {"lab.tar.bz2": tarred(RIGHT, "bz2")},
        {"lab.tar.xz": tarred(RIGHT, "xz")},
        {"not-compressed.tar.gz": tarred(RIGHT, "")},
    ],
    ids=" ".join,
)
def test_the_file_is_found_as_students_save_it(hand_in, files):
    submissions = hand_in({f"a/{name}": contents for name, contents in files.items()})
    assert graded(submissions) == {"a": "right"}
    assert notes(submissions) == []


@pytest.mark.parametrize(
    ("files", "note"),
    [
        (RIGHT | {"sum (1).asm": ""}, "graded sum.asm, not sum (1).asm"),
        (RIGHT | {"sum.asm.txt": "", "sum_v2.s": ""}, "graded sum.asm, not sum.asm.txt, sum_v2.s"),
        (RIGHT | {"old/sum.asm": ""}, "graded sum.asm, not old/sum.asm"),
        (RIGHT | {"old.zip": "damaged"}, "cannot unpack old.zip: File is not a zip file"),
        ({"sum.s": "right"}, "graded sum.s as sum.asm"),
        (
            {"src/sum.asm": "right", "old.zip": zipped({"sum.asm": ""})},
            "graded src/sum.asm, not old.zip/sum.asm",
        ),
    ],
)
def test_a_choice_between_files_is_noted(hand_in, files, note):
    submissions = hand_in({f"a/{name}": contents for name, contents in files.items()})
    assert graded(submissions) == {"a": "right"}
    assert notes(submissions) == [note]


def test_a_file_that_another_test_wants_is_no_rival(hand_in):
    submissions = hand_in({"a/sum.asm": "1", "a/sum_squares.asm": "2"})
    assert graded(submissions) == {"a": "1"}
    assert graded(submissions, ["sum_squares.asm"]) == {"a": "2"}
    assert notes(submissions) == []


def test_a_file_from_another_folder_than_the_test_names_is_noted(hand_in):
    submissions = hand_in({"a/part1/sum.asm": "1"})
    assert graded(submissions, ["part1/sum.asm"]) == graded(submissions, ["part2/sum.asm"])
    assert notes(submissions) == ["graded part1/sum.asm as part2/sum.asm"]


def test_a_file_is_not_guessed(hand_in):
    files = {
        "two/sum (1).asm": "1",
        "two/sum (2).asm": "2",
        "zips/a.zip": zipped({"sum.asm": "1"}),
        "zips/b.zip": zipped({"sum.asm": "2"}),
        "other/sum2.asm": "",
        "damaged/lab.zip": "no archive",
    }
    assert graded(hand_in(files)) == {
        "two": "more than one file could be sum.asm: sum (1).asm, sum (2).asm",
        "zips": "more than one file could be sum.asm: a.zip/sum.asm, b.zip/sum.asm",
        "other": "sum.asm is missing; the submission has sum2.asm",
        "damaged": "cannot unpack lab.zip: File is not a zip file",
    }


def test_the_work_in_an_archive_lies_at_the_top_with_the_teachers_files(hand_in):
    work = {"lab/src/sum.asm": "", "lab/src/given.inc": "changed", "lab/data.txt": "data"}
    submissions = hand_in({"a/lab.zip": zipped(work), "a/report.pdf": "", "a/driver.c": ""})
    path, driver = locate(submissions, "a", "sum.asm", "driver.c")
    assert (driver.parent / "data.txt").read_text() == "data"
    assert driver.read_text() == path.with_name("given.inc").read_text() == "the teacher's"


def test_an_archive_stays_inside_its_folder_and_its_limits(hand_in, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_BYTES", 1 << 20)
    monkeypatch.setattr(archives, "_MAX_TAR_BYTES", 2 << 20)
    model = str(source(tmp_path, "the model answer", "sum.asm"))
    links = [("sum.asm", tarfile.SYMTYPE, model), ("Sum.asm", tarfile.LNKTYPE, model)]
    nested = zipped(RIGHT)
    for _ in range(16):
        nested = zipped({"a.zip": nested})
    files = {
        "up.zip": zipped({"../sum.asm": ""}),
        "up2.tgz": tarred({"a/../../sum.asm": ""}),
        "absolute.tgz": tarred({model: "inside"}),
        "drive.zip": zipped({"C:/a.txt": ""}),
        "links.tgz": tarred({}, links=links),
        "large.zip": zipped({"sum.asm": bytes(1 << 20)}),
        "large2.tgz": tarred({"sum.asm": " " * (1 << 20)}),
        "padded.tgz": gzip.compress(tarred(RIGHT, "") + bytes(2 << 20)),
        "deep.tgz": tarred({"a/" * 33 + "sum.asm": ""}),
        "nested.zip": nested,
    }
    nothing = "sum.asm is missing; the submission has no files"
    too_large = "the submission has more than 2,000 files or 1 MiB"
    assert graded(hand_in(files)) == {
        "up": nothing,
        "up2": nothing,
        "absolute": "inside",
        "drive": "sum.asm is missing; the submission has drive.zip/C_/a.txt",
        "links": nothing,
        "large": f"cannot unpack large.zip: {too_large}",
        "large2": f"cannot unpack large2.tgz: {too_large}",
        "padded": f"cannot unpack padded.tgz: {too_large}",
        "deep": "cannot unpack deep.tgz: the submission has folders more than 32 deep",
        "nested": "only 16 archives of a submission are unpacked",
    }
    assert (tmp_path / "sum.asm").read_text() == "the model answer"
