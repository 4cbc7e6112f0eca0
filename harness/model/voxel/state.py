"""Converting between the model's objects and the variables of a running game."""

import dataclasses
import struct
from collections.abc import Callable

from harness.model.voxel.art import Art
from harness.model.voxel.player import Player
from harness.model.voxel.world import World

Reader = Callable[[str], bytes]  # from a variable's name to its bytes
Offsets = Callable[[str], int]  # from a struc field's name to its offset

_FIELDS = {"eye": "3i", "yaw": "i", "pitch": "i", "rise": "i", "grounded": "?", "flying": "?"}


def read_art(read: Reader) -> Art:
    return Art(*(read(field.name) for field in dataclasses.fields(Art)))


def read_player(read: Reader, offset: Offsets) -> Player:
    player, game = Player(World(read("world"))), read("game")
    for name, layout in _FIELDS.items():
        values = struct.unpack_from("<" + layout, game, offset("Game." + name))
        setattr(player, name, values if len(values) > 1 else values[0])
    return player


def pack_player(player: Player, game: bytes, offset: Offsets) -> bytes:
    """The bytes of the variable `game`, with its player's fields replaced by this player's."""
    packed = bytearray(game)
    for name, layout in _FIELDS.items():
        value = getattr(player, name)
        values = value if isinstance(value, tuple) else (value,)
        struct.pack_into("<" + layout, packed, offset("Game." + name), *values)
    return bytes(packed)
