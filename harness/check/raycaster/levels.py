"""Comparisons of the routines for UTF-8, and of those that read, write and check levels."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from random import Random

from harness.check.comparison import Comparisons, Trial
from harness.check.raycaster import scenes
from harness.model.raycaster import level as model
from harness.model.raycaster import level_file
from harness.model.raycaster.level import CELLS, TILES, Comment, Fault, Level

comparisons = Comparisons("baremetal")

#: The code points at which the length in UTF-8, or the kind of character, changes.
EDGES = (0x80, 0xA0, 0x100, 0x800, 0xD800, 0xE000, 0x10000, 0x110000)
#: What may be inserted into a level's file by mistake.
TYPING_ERRORS = (
    *(each.encode() for each in (*TILES, *"\n\r\t\0\x1bxpD@;7é€\xa0", "\r\n", "\n\n", "%format")),
    *(b"\nby ", b"\nBy:", b"\ntitle:", b"\nAUTHOR:\t", b"\n;", b" \t; note"),
    *(b"\xe9", b"word " * 51),
)


def _code_points(trial: Trial) -> list[int]:
    points = [*range(1, 300), *(edge + off for edge in EDGES for off in (-1, 0))]
    points += [trial.random.getrandbits(trial.random.randint(8, 21)) for _ in trial.rounds(500)]
    return [each for each in points if 0 < each < 0xD800 or 0xE000 <= each < 0x110000]


def _any_text(random: Random) -> bytes:
    """Bytes that are often nearly UTF-8."""
    likely = b"a\t\x1b\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xed\xef\xf0\xf4\xf5\xff"
    return bytes(random.choices(likely, k=random.randint(1, 12)))


@comparisons.of("utf8_encode", "each change of length, and random")
def utf8_encode(trial: Trial) -> None:
    for point in _code_points(trial):
        expected = chr(point).encode()
        text = bytearray(len(expected))
        end = trial.program.call("utf8_encode", text, eax=point)
        trial.expect((text, end.rdi - end.address_of(text)), (expected, len(text)), eax=point)


@comparisons.of("utf8_decode", "each change of length, random, and ill-formed bytes")
def utf8_decode(trial: Trial) -> None:
    texts = [chr(point).encode() for point in _code_points(trial)]
    for text in texts + [_any_text(trial.random) for _ in trial.rounds(3000)]:
        ended = text + b"\0"
        read = trial.program.call("utf8_decode", rsi=ended)
        character, length = next(level_file.characters(text))
        trial.expect(
            (read.eax, read.rsi - read.address_of(ended)), (ord(character), length), text=text
        )


@comparisons.of("printable_character", "all of Latin-1, and random")
def printable_character(trial: Trial) -> None:
    for point in _code_points(trial):
        shown = trial.program.call("printable_character", eax=point).eax
        trial.expect(shown, ord(level_file.printable(chr(point))), eax=point)


@comparisons.of("string_append_printable", "control characters and ill-formed bytes")
def string_append_printable(trial: Trial) -> None:
    for text in (_any_text(trial.random) for _ in trial.rounds(500)):
        shown = level_file.printable("".join(each for each, _ in level_file.characters(text)))
        expected = shown.encode() + b"\0"
        copy = bytearray(len(expected))
        trial.program.call("string_append_printable", copy, text + b"\0")
        trial.expect(copy, expected, text=text)


@comparisons.of("tile_of_character", "all of Latin-1, and random")
def tile_of_character(trial: Trial) -> None:
    for point in _code_points(trial):
        tile = level_file.tile_of(chr(point))
        found = trial.program.call("tile_of_character", edi=point)
        trial.expect(found.signed.eax, TILES.index(tile) if tile else -1, character=chr(point))


@comparisons.of("neighbour", "every cell, each way")
def neighbour(trial: Trial) -> None:
    for cell in range(CELLS):
        for direction in range(4):
            near = model.neighbour(cell, direction)
            found = trial.program.call("neighbour", edi=cell, esi=direction).signed.eax
            trial.expect(found, -1 if near is None else near, cell=cell, direction=direction)


def _drafts(trial: Trial, usual: int) -> Iterator[Level]:
    """Valid levels, and ones with a few tiles changed. There are `usual` at an effort of 1."""
    random = trial.random
    built_in = scenes.built_in_levels(trial.program)
    for _ in trial.rounds(usual):
        level = random.choice((random.choice(built_in), scenes.random_level(random)))
        if random.random() < 0.1:
            level = scenes.random_level(random, scenes.near(random, 64, model.MAX_SPRITES))
        tiles = list(level.tiles)
        for _ in range(random.choice((0, 1, 2, 8))):
            kinds = random.choice((model.STARTS, model.DOOR, model.KEYS, model.WALLS, TILES, TILES))
            tiles[random.choice(level.cells(kinds) or [0])] = random.choice(TILES)
        if random.random() < 0.4:
            tiles = [tile if tile in level_file.FORMAT_1_TILES else "#" for tile in tiles]
        title = random.choice((level.title, level.title, "", "BMW", "Über 9", "; no comment", "%"))
        places = {(random.randrange(32), random.random() < 0.5) for _ in range(3)} | {(32, False)}
        comments = tuple(Comment(row, beside, f"; row {row}") for row, beside in sorted(places))
        yield Level(
            title, "".join(tiles), random.choice(("", "", "Zoë")), random.choice(((), (), comments))
        )


def _as_saved(level: Level, random: Random) -> bytes:
    """A level's file, in one of the ways that people save it, and often with typing errors."""
    text = random.choice((level_file.text(level), level_file.text(level).replace("\n\n", "\n")))
    if random.random() < 0.5:
        text = text.replace("%format 2\nTitle: ", "").replace("Author:", "by")
    text = random.choice((text, text, text.lower(), text.partition("\n")[2], text.rstrip()))
    text = random.choice(("", "", "\ufeff", " \n\n")) + text
    data = text.replace("\n", random.choice(("\n", "\r\n", "\r", " \t\n"))).encode()
    for _ in range(random.choice((0, 0, 1, 1, 3))):
        at = random.randrange(random.choice((1, 20, len(data))))
        data = data[:at] + random.choice(TYPING_ERRORS) + data[at + random.randrange(2) :]
    return data


def _stored(level: Level) -> dict[str, bytes]:
    """The parts of a level as the game stores them, without the zeros that pad them."""
    return {
        "title": level.title.encode(),
        "author": level.author.encode(),
        "tiles": bytes(map(TILES.index, level.tiles)),
        "comments": b"".join(
            bytes([2 * row + (2 if beside else 1)]) + text.encode() + b"\0"
            for row, beside, text in level.comments
        ),
    }


def _store(trial: Trial, level: Level) -> None:
    game, stored = trial.program.struct("level", "Level"), _stored(level)
    game.title = stored["title"].ljust(len(game.title), b"\0")
    game.author = stored["author"].ljust(len(game.author), b"\0")
    game.tiles = stored["tiles"]
    trial.program.write("level_comments", stored["comments"] + b"\0")
    trial.setting["level"] = level_file.text(level)


def _expect_fault(trial: Trial, message: int, fault: Fault | None) -> None:
    """The game's message, at this address, must hold the fault's words. 0 means no message."""
    __tracebackhide__ = True
    actual = trial.program.string(message) if message else None
    expected = fault.words if fault else None
    if actual and expected and expected in actual:
        actual = expected
    trial.expect({"message": actual}, {"message": expected})


@comparisons.of("level_parse", "files as people save them, and with typing errors")
def level_parse(trial: Trial) -> None:
    stored = trial.program.struct("level", "Level")
    for draft in _drafts(trial, 250):
        trial.setting["file"] = data = _as_saved(draft, trial.random)
        message = trial.program.call("level_parse", data + b"\0", len(data)).rax
        try:
            level = level_file.parse(data)
        except Fault as fault:
            _expect_fault(trial, message, fault)
            continue
        _expect_fault(trial, message, None)
        expected = _stored(level)
        expected["comments"] += b"\0"
        actual = {
            "title": stored.title.rstrip(b"\0"),
            "author": stored.author.rstrip(b"\0"),
            "tiles": stored.tiles,
            "comments": trial.program.read("level_comments", len(expected["comments"])),
        }
        trial.expect(actual, expected)


@comparisons.of("level_format", "valid levels and drafts")
def level_format(trial: Trial) -> None:
    for level in _drafts(trial, 60):
        _store(trial, level)
        text = bytearray(trial.program["LEVEL_TEXT_ROOM"])
        trial.program.call("level_format", text)
        trial.expect(text.partition(b"\0")[0].decode(errors="replace"), level_file.text(level))


def _fault(check: Callable[[Level], None], level: Level) -> Fault | None:
    try:
        check(level)
    except Fault as fault:
        return fault
    return None


def _expect_verdict(trial: Trial, routine: str, level: Level, fault: Fault | None) -> None:
    _store(trial, level)
    verdict = trial.program.call(routine)
    _expect_fault(trial, verdict.rax, fault)
    if fault and fault.cell is not None:
        trial.expect({"cell": verdict.edx}, {"cell": fault.cell})


@comparisons.of("level_check", "valid levels and drafts")
def level_check(trial: Trial) -> None:
    for level in _drafts(trial, 120):
        _expect_verdict(trial, "level_check", level, _fault(model.check_playable, level))


@comparisons.of("level_check_goal", "drafts that can be played")
def level_check_goal(trial: Trial) -> None:
    for level in _drafts(trial, 120):
        if not _fault(model.check_playable, level):
            _expect_verdict(trial, "level_check_goal", level, _fault(model.check_winnable, level))
