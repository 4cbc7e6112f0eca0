"""Level text: the forms that read alike, the title, and what is refused."""

import random
import re

import pytest

import harness
from tests.support import ROOT
from tests.support.levels import BUILT_IN, TILES, drawn, fault, parse, title, walled, written

MAP = ["  #BMW###", "###.K.E*#", "#v+ OI!.#", "#########"]
CLEAN = "Café 2\n" + "\n".join(MAP) + "\n"


@pytest.fixture(scope="module")
def program():
    return harness.load("baremetal", strict=True)


FORMS = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + CLEAN,
    "trailing blanks": CLEAN.replace("\n", " \t\xa0" * 20 + "\n"),
    "no-break spaces": CLEAN.replace("  #", "\xa0\xa0#"),
    "empty rows": "\n \n" + CLEAN.replace("2\n", "2\n\n\t\n") + "\n" * 50,
    "no last newline": CLEAN.rstrip(),
    "indented title": "\t " + CLEAN,
    "other case": "Café 2\n" + "\n".join(MAP).swapcase(),
    "Latin-1": CLEAN.encode("latin-1"),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_that_read_like_a_clean_file(program, form):
    assert parse(program, FORMS[form]) is None
    assert (title(program), drawn(program)) == ("Café 2", MAP)


def test_a_file_may_be_as_large_as_the_limit():
    assert parse(harness.load("baremetal"), CLEAN.encode().ljust(64 * 1024)) is None


@pytest.mark.parametrize("start", ["", "\ufeff", "\n\n"])
def test_a_title_is_optional(program, start):
    assert parse(program, start + "\n".join(MAP)) is None
    assert (title(program), drawn(program)) == ("", MAP)


@pytest.mark.parametrize(
    "line", ["BOMB", "Web", "Wow!", "# My level", "### Cave ###", "7", "地下", "x" * 250, "BMW\n"]
)
def test_lines_that_are_titles(program, line):
    assert parse(program, line + "\n" + "\n".join(MAP)) is None
    assert (title(program), drawn(program)) == (line.strip(), MAP)


@pytest.mark.parametrize("line", ["BMW", "#.#", "##  ##", "##K##", "...."])
def test_lines_that_are_the_top_row(program, line):
    assert parse(program, line + "\n###") is None
    assert (title(program), drawn(program)) == ("", [line, "###"])


def test_a_title_keeps_no_control_characters(program):
    assert parse(program, b"a\x1b[2J\x07\tb\x7f\xc2\x9b\x9bc\n\n###") is None
    assert title(program) == "a?[2J? b???c"


@pytest.mark.parametrize(
    ("text", "line", "column", "message"),
    [
        ("T\n\n###\n#x#", 4, 2, "unknown character 'x'. A comment begins with ;"),
        ("###\r\n#\xa0█#", 2, 3, "unknown character '█'"),
        ("###\n#\x1b#", 2, 2, "unknown character '?'"),
        ("###\n#\x0e#", 2, 2, "unknown character '?'"),
        ("####x####\n###", 1, 5, "unknown character 'x'"),
        ("###\n#\t#", 2, 2, "a tab in the map"),
        ("###\n" + "#" * 33, 2, 33, "the map has more than 32 columns"),
        ("\n" + "#\n" * 33, 34, 1, "the map has more than 32 rows"),
        ("x" * 251 + "\n###", 1, 1, "a title or an author is longer than 250 bytes"),
        ("\n%Format 3\n###", 2, 1, "this format needs a later version"),
        (b"###\n#\0#", 1, 1, "not a text file"),
        (CLEAN.encode("utf-16"), 1, 1, "this is UTF-16"),
        (("\ufeff" + CLEAN).encode("utf-16-be"), 1, 1, "this is UTF-16"),
        (b" " * (64 * 1024 + 1), 1, 1, "too large for a level"),
    ],
    ids=lambda value: "",
)
def test_what_is_not_the_format(program, text, line, column, message):
    error = parse(program, text)
    assert error[:2] == (line, column)
    assert error[2].startswith(message)


@pytest.mark.parametrize(
    ("text", "message", "place"),
    [
        (walled("."), "no start", None),
        (walled(">.", ".^"), "a second start", (2, 2)),
        (walled(">", *["OIKE" * 4] * 12, "..K"), "more than 192", (3, 14)),
        (walled(">", *["*!" * 10] * 3, "*"), "more than 60 lights", (1, 5)),
        ("##.##\n#>..#\n#####", "a hole", (2, 0)),
        ("#####\n#>..+\n#####", "a hole", (4, 1)),
        ("#####\n#>..#\n## ##", "a hole", (2, 2)),
        ("#####\n#...#\n#.>.\n#...#\n#####", "a hole", (4, 2)),
        (" ######\n #    #\n      #\n #  > #\n ######", "a hole", (1, 2)),
        ("#####\n#>#E.\n#####", "a hole", (4, 1)),
        ("#" * 32 + "\n#>" + "." * 30 + "\n" + "#" * 32, "a hole", (31, 1)),
        ("###\n#>#\n" + "#.#\n" * 30, "a hole", (1, 31)),
    ],
    ids=lambda value: "",
)
def test_what_cannot_be_played(program, text, message, place):
    assert parse(program, text) is None
    found = fault(program, "level_check")
    assert found[0].startswith(message)
    assert found[1] == place


@pytest.mark.parametrize(
    "text",
    [
        walled(">", *["OIKE" * 4] * 12, *["*!" * 10] * 3),
        walled(">" + "." * 29, *"." * 29),
        " #\n#>#\n #",
        "### ###\n#>###K#\n#     #\n#######",
    ],
    ids=["at the limits", "32 by 32", "no corners", "a notch"],
)
def test_what_can_be_played(program, text):
    assert parse(program, text) is None
    assert fault(program, "level_check") is None


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([">+*! K", "OO", "EI"], None),
        ([">O"], ("nothing to win: place a key or an enemy", None)),
        ([">KOK"], ("a key cannot be reached", (4, 1))),
        ([">#", "IK"], ("a key cannot be reached", (2, 2))),
        ([">KBE"], ("an enemy is walled in", (4, 1))),
    ],
)
def test_what_cannot_be_won(program, rows, expected):
    assert parse(program, walled(*rows)) is None
    assert fault(program, "level_check_goal") == expected


def test_blanks_are_floor_inside_the_rim_and_stone_outside():
    program = harness.load("baremetal")
    assert parse(program, " BBBB\n B> B\n BBBB") is None
    program["own_level_flag"] = 1
    program.call("init_game")
    assert program["world_map"][32:64] == bytes([1, 2, 0, 0, 2] + [1] * 27)
    assert program["world_map"][96:] == b"\1" * (1024 - 96)


@pytest.mark.parametrize("path", BUILT_IN, ids=lambda path: path.stem)
def test_a_level_is_written_as_it_was_read_but_for_its_mark(program, path):
    assert parse(program, path.read_bytes()) is None
    assert written(program).removeprefix(b"%format 2\nTitle: ") == path.read_bytes()


def test_the_examples_in_the_docs_can_be_won(program):
    examples = re.findall(r"```level\n(.*?)```", (ROOT / "docs/levels.md").read_text(), re.S)
    assert examples
    for example in examples:
        assert parse(program, example) is None
        assert fault(program, "level_check") is fault(program, "level_check_goal") is None


def leaks(rows):
    """Whether anything drawn that is no wall has a way off the map."""
    grid = {(x, y): tile for y, row in enumerate(rows) for x, tile in enumerate(row)}
    todo = [place for place, tile in grid.items() if tile not in "#BMW$ "]
    seen = set(todo)
    while todo:
        x, y = todo.pop()
        if not (0 < x < 31 and 0 < y < 31):
            return True
        for place in {(x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)} - seen:
            if grid.get(place, " ") not in "#BMW$":
                seen.add(place)
                todo.append(place)
    return False


def damage(chance, data):
    pieces = [*(tile.encode() for tile in TILES * 3), b"\n", b"\r", b"\t", b"\0", b"\x1b[2J"]
    pieces += [b"\xef\xbb\xbf", b"\xf0\x9f", b"\xff", b"x" * 260, b"\n#" * 30, b"%format", b""]
    pieces += [b";", b"\n;", b"\nby ", b"P"]
    data = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(data) + 1)
        piece = chance.choice(pieces) if chance.random() < 0.9 else chance.randbytes(4)
        data[at : at + chance.choice([0, 1, 1, 1, 1, 40])] = piece
    return bytes(data)


def test_damaged_files_are_refused_or_can_be_played(program):
    chance, outcomes = random.Random(7), set()
    program["own_level_flag"] = program["key_up"] = program["key_shoot"] = 1
    for _ in range(100):
        data = damage(chance, CLEAN.encode())
        if error := parse(program, data):
            assert 1 <= error[0] <= len(data.splitlines())
            assert not re.search("[\0-\t\v-\x1f\x7f-\x9f]", error[2])
            outcomes.add("refused")
            continue
        rows, name = drawn(program), title(program)
        assert not re.search("[\0-\x1f\x7f-\x9f]", name)
        assert parse(program, written(program)) is None
        assert (title(program), drawn(program)) == (name or "Untitled", rows)
        found = fault(program, "level_check")
        if sum(map("".join(rows).count, ">v<^")) == 1:
            assert bool(found) == leaks(rows), data
        outcomes.add("draft" if found else "played")
        if not found and chance.random() < 0.2:
            for routine in "init_game", "toggle_door", "update_game":
                program.call(routine)
    assert outcomes == {"refused", "draft", "played"}
