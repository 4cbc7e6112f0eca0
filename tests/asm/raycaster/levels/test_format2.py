"""What format 2 adds: an author, comments, plain spellings, locks and an exit."""

import pytest

import harness
from tests.support.levels import author, drawn, fault, parse, title, walled, written

MAP = ["#####$#", "#>(.)Z#", "#######"]
ROWS = "\n".join(MAP) + "\n"


@pytest.fixture(scope="module")
def program():
    return harness.load("baremetal")


@pytest.mark.parametrize(
    "heading",
    [
        "The Pit\nby Zoë\n",
        "The Pit\n\nBy Zoë\n\n",
        "The Pit\n  BY:  Zoë\n",
        "%format 2\nTitle: The Pit\nAuthor: Zoë\n\n",
        "\ufeff%FORMAT2\r\nauthor:Zoë\r\ntitle:\tThe Pit\r\n",
        "; about it\nThe Pit\n; more\nby Zoë\n",
    ],
)
def test_headings_that_read_alike(program, heading):
    assert parse(program, heading + ROWS) is None
    assert (title(program), author(program), drawn(program)) == ("The Pit", "Zoë", MAP)


def test_a_first_line_that_begins_with_by_is_a_title(program):
    assert parse(program, "By the Sea\nby the Shore\n" + ROWS) is None
    assert (title(program), author(program)) == ("By the Sea", "the Shore")


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["P.D", "..d"], ["#>.+#", "#..+#"]),
        (["p#", ".."], ["#v##", "#..#"]),
        ([".@"], ["#.<#"]),
        ([".", "P"], ["#.#", "#^#"]),
    ],
)
def test_p_is_a_start_that_faces_the_open_and_d_is_a_door(program, rows, expected):
    assert parse(program, walled(*rows)) is None
    assert drawn(program)[1:-1] == expected


def test_comments_keep_their_places_when_the_level_is_saved(program):
    typed = "Pit\n; first\n#####$#\t; north\n  ; between\n#>(.)Z#;x;y\n#######\n\n;\x1b last\n"
    saved = "; first\n#####$#  ; north\n; between\n#>(.)Z#  ;x;y\n#######\n\n;? last\n"
    for text in typed, (expected := "%format 2\nTitle: Pit\n\n" + saved):
        assert parse(program, text) is None
        assert (drawn(program), written(program).decode()) == (MAP, expected)


@pytest.mark.parametrize("name", ["; no comment", "by me", "Author: none", "%format 3", "BMW"])
def test_any_title_survives_a_save(program, name):
    assert parse(program, f"%format 2\nTitle: {name}\n{walled('>K')}") is None
    assert parse(program, written(program)) is None
    assert (title(program), author(program)) == (name, "")


def test_the_most_comments_still_open_after_a_save(program):
    comments = ";\n" * (32 * 1024 // 3)
    assert parse(program, ROWS + comments) is None
    assert parse(program, written(program)) is None
    assert parse(program, ROWS + comments + ";\n")[2] == "more than 32 KiB of comments"


def test_an_unknown_character_gets_the_meaning_of_every_known_one(program):
    line, column, message = parse(program, "Pit\nby Zoë\n; note\n###\n#x#\n")
    first, *legend = message.splitlines()
    assert (line, column) == (5, 2)
    assert first == "unknown character 'x'. A comment begins with ; and a map is drawn with:"
    assert legend[0] == "  . floor         # stone         B brick         M metal"
    assert legend[-1] == "  ! red light     >v<^ start"
    entries = [row[at : at + 16].split()[0] for row in legend for at in range(2, len(row), 16)]
    assert "".join(entries) + " " == program.string("tile_characters")


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([">K.L(.)[.]$"], None),
        ([">?$", "###", "E.K"], None),
        ([">(O", "##)", "$.."], ("the exit cannot be reached", (1, 3))),
        ([">.)($"], ("no key to this door can be reached", (3, 1))),
        ([">(])[$"], ("no key to this door can be reached", (3, 1))),
        ([">[LK"], ("no key to this door can be reached", (3, 1))),
        ([">K)E"], ("no key to this door can be reached", (3, 1))),
        (["$>#Z"], ("an enemy is walled in", (4, 1))),
        (["$>OZ"], None),
    ],
)
def test_whether_it_can_be_won_with_its_locks(program, rows, expected):
    assert parse(program, walled(*rows)) is None
    assert fault(program, "level_check_goal") == expected


def test_an_exit_may_be_part_of_the_rim_but_a_secret_wall_may_not(program):
    for tile, verdict in ("$", None), ("?", "a hole"), ("L", "a hole"):
        assert parse(program, f"Rim\n\n###\n#>{tile}\n###") is None
        found = fault(program, "level_check")
        assert (found and found[0][:6]) == verdict
