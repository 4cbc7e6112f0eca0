"""A world's file: the assembly against a reader and writer made from the format's description."""

import struct
from random import Random

import pytest

from harness.check.voxel import get_player, make_scene, set_player, somewhere
from harness.model.voxel.player import BLOCK
from harness.model.voxel.world import SIZE
from tests.support.worlds import HEADER, PLAYER, Saved, decode, encode, sealed

FLAT = encode(Saved())
FOREIGN = "this is not a VOXEL world"
LATER = "this world needs a later version of VOXEL"
DAMAGED = "this world is damaged"


def written(voxel):
    room = bytearray(voxel["MAX_WORLD_BYTES"])
    length = voxel.call("world_encode", room).eax
    return bytes(room[:length])


def complaint(voxel, data, strict=False):
    reason = voxel.call("world_decode", data, len(data), strict=strict).eax
    return voxel.string(reason) if reason else None


def with_runs(runs):
    return sealed(FLAT[HEADER.size :][: PLAYER.size] + bytes.fromhex(runs))


@pytest.mark.parametrize(("scene", "most"), [("flat", 48), ("landscape", 4000), ("rubble", 7000)])
def test_a_world_is_written_small_and_read_back(voxel, scene, most):
    random = Random(scene)
    player = somewhere(random, make_scene(voxel, random, scene))
    set_player(voxel, player)
    voxel.struct("game", "Game").update({"seed": 77, "block": 10, "flying": 1})
    saved = Saved(bytes(player.world.blocks), player.eye, player.yaw, player.pitch, 77, 10, 1)
    data = written(voxel)
    assert data == encode(saved) and len(data) <= most

    voxel.call("start_flat")
    assert complaint(voxel, data) is None
    assert written(voxel) == data


def test_the_longest_world_just_fits(voxel):
    data = encode(Saved(b"\0\x08" * (SIZE**3 // 2)))
    assert complaint(voxel, data) is None
    assert written(voxel) == data and len(data) == voxel["MAX_WORLD_BYTES"]


def test_a_file_of_version_1_opens(voxel):
    data = bytes.fromhex(
        "564f58454c574c44 01000000 5da4abc2"
        "00001000 cdcc1100 00001000 005a0000 00f6ffff 07000000 03 00 100040 a1 00ff3f"
    )
    assert complaint(voxel, data) is None
    player = get_player(voxel)
    assert (player.yaw, player.pitch, player.world[0, 16, 0]) == (90 * 256, -10 * 256, 10)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", FOREIGN),
        (b"My level\n\n####\n", FOREIGN),
        (FLAT[:8], DAMAGED),
        (FLAT[:-1], DAMAGED),
        (FLAT + b"\n", DAMAGED),
        (FLAT[:-2] + b"\1" + FLAT[-1:], DAMAGED),
        (sealed(b"", version=2), LATER),
        (sealed(FLAT[HEADER.size :], version=0), DAMAGED),
        (with_runs("100040 00ff3f"), DAMAGED),
        (with_runs("100040 000040 01"), DAMAGED),
        (with_runs("100040 b00040"), DAMAGED),
        (with_runs("100040 000000 000040"), DAMAGED),
        (with_runs("100040 0000"), DAMAGED),
        (encode(Saved(eye=(16 * BLOCK, 10 * BLOCK, 16 * BLOCK))), DAMAGED),
        (encode(Saved(eye=(0, 20 * BLOCK, 16 * BLOCK))), DAMAGED),
        (encode(Saved(eye=(2**31 - 1, 20 * BLOCK, 16 * BLOCK))), DAMAGED),
        (encode(Saved(yaw=360 * 256)), DAMAGED),
        (encode(Saved(pitch=-90 * 256 - 1)), DAMAGED),
        (encode(Saved(block=0)), DAMAGED),
        (encode(Saved(block=11)), DAMAGED),
        (encode(Saved(flying=2)), DAMAGED),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_and_changes_nothing(voxel, data, reason):
    before = voxel.read("world"), voxel.read("game")
    assert complaint(voxel, data) == reason
    assert (voxel.read("world"), voxel.read("game")) == before


def mutations(random, count):
    """Damaged files, most with their checksums made right again so that the reader goes on."""
    body = with_runs("10fd3f 22 81 91 a2 0f 3f 00df3f")[HEADER.size :]
    for _ in range(count):
        data = bytearray(body)
        for _ in range(random.randint(1, 3)):
            place = random.randrange(len(data))
            word = struct.pack("<H", random.choice([0, 15, 16, 0x7FFF, 0x8000, 0xFFFF]))
            new = random.choice([random.randbytes(1), random.randbytes(1), word, b""])
            data[place : place + random.choice([len(new), len(new), 1])] = new
        data = sealed(bytes(data))
        yield data if random.random() < 0.9 else data[: random.randrange(len(data))]


@pytest.mark.parametrize("count", [40, pytest.param(1000, marks=pytest.mark.exhaustive)])
def test_the_reader_is_fuzzed_in_strict_mode(voxel, count):
    verdicts = set()
    for data in mutations(Random(count), count):
        verdict = complaint(voxel, data, strict=True)
        verdicts.add(verdict)
        if verdict is None:
            assert decode(written(voxel)) == decode(data)
            assert not get_player(voxel).blocked()
    assert {None, DAMAGED} <= verdicts
