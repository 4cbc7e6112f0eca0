"""Recordings that the released harness made still replay. format1/README.md describes them."""

import gzip
from pathlib import Path

import pytest

from harness.cli import main
from harness.running.chunks import MAGIC, ChunkReader, write_json
from tests.support import need

HERE = Path(__file__).parent
OLD = HERE / "format1"


def replay(capfdbinary, recording, *arguments, command="run"):
    status = main([command, *map(str, arguments), "--replay", str(recording)])
    out, err = capfdbinary.readouterr()
    return status, out, err.decode()


@pytest.mark.parametrize("linker", ["ld", "lld"])
@pytest.mark.parametrize("game", ["baremetal", "voxel"])
def test_a_released_game_replays_as_it_was(capfdbinary, game, linker):
    named = [game] if linker == "ld" else []
    status, out, err = replay(capfdbinary, OLD / f"{game}-{linker}.rec", *named)
    assert (status, err) == (0, "")
    assert out.splitlines() == (OLD / f"{game}.out").read_bytes().splitlines()


def test_a_released_game_keeps_its_symbols(capfdbinary):
    view = ("--writes", "player_angle")
    status, out, _ = replay(capfdbinary, OLD / "baremetal-ld.rec", *view, command="trace")
    assert status == 0 and b"player_angle" in out


def test_another_game_is_refused(capfdbinary):
    status, _, err = replay(capfdbinary, OLD / "baremetal-ld.rec", "voxel")
    assert status == 125 and "made with baremetal, not voxel" in err


@pytest.mark.parametrize(("linker", "program"), [("ld", "x86_64-linux-gnu-ld"), ("lld", "ld.lld")])
def test_a_source_replays_whichever_linker_it_had(capfdbinary, linker, program):
    """It uses CPUID, pdep, bzhi and blsi, and a signal arrives in a loop with a `rep`."""
    need(program)
    expected = (OLD / f"bits-{linker}.out").read_bytes()
    assert replay(capfdbinary, OLD / f"bits-{linker}.rec", OLD / "bits.asm") == (3, expected, "")


def test_a_program_that_is_not_held_is_asked_for(capfdbinary):
    status, _, err = replay(capfdbinary, OLD / "bits-ld.rec")
    assert status == 125 and "made with bits.asm: name that" in err


def test_a_static_c_program_replays(capfdbinary, tmp_path):
    (tmp_path / "libc").write_bytes(gzip.decompress((OLD / "libc.gz").read_bytes()))
    expected = (OLD / "libc.out").read_bytes()
    assert replay(capfdbinary, OLD / "libc.rec", tmp_path / "libc") == (0, expected, "")


def test_input_clocks_random_numbers_and_a_signal_replay(capfdbinary):
    """The program is programs/everything.asm, kept as it was linked then."""
    expected = (HERE / "format1.out").read_bytes()
    assert replay(capfdbinary, HERE / "format1.rec", HERE / "format1.elf")[:2] == (7, expected)


def test_an_endless_loop_that_was_killed_ends(capfdbinary, tmp_path):
    """Without its signal, the program would count for ever."""
    with (HERE / "format1.rec").open("rb") as old, (tmp_path / "r").open("wb") as cut:
        reader = ChunkReader(old)
        header, *chunks = map(reader.json, reader.chunks())
        events = [event for chunk in chunks for event in chunk]
        cut.write(MAGIC)
        write_json(cut, header)
        write_json(cut, events[: [event[0] for event in events].index(258)])
    status, out, err = replay(capfdbinary, tmp_path / "r", HERE / "format1.elf")
    assert (status, len(out)) == (0, 64) and "cut short" in err


@pytest.mark.parametrize(("way", "event"), [("register", 2), ("output", 2), ("signal", 3)])
def test_a_wrong_result_is_not_brought_back(capfdbinary, way, event):
    need("x86_64-linux-gnu-ld")
    status, out, err = replay(capfdbinary, OLD / f"wrong-{way}.rec", OLD / "wrong.asm")
    assert (status, out) == (125, b"before\n")
    assert f"past event {event}, at" in err and "got a few instructions wrong" in err
