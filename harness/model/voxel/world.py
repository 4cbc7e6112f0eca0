"""The world: a cube of blocks, in which y is up."""

from enum import IntEnum

SIZE = 32
X, Y, Z = AXES = (0, 1, 2)

Vector = tuple[int, int, int]


class Block(IntEnum):
    AIR = 0
    DIRT = 1
    STONE = 2
    BRICK = 3
    PLANKS = 4
    LOG = 5
    LEAVES = 6
    SAND = 7
    WATER = 8
    GLASS = 9
    LAMP = 10


def moved(vector: Vector, axis: int, distance: int) -> Vector:
    """The vector with a distance added along one axis."""
    x, y, z = vector
    if axis == X:
        return x + distance, y, z
    if axis == Y:
        return x, y + distance, z
    return x, y, z + distance


def inside(cell: Vector) -> bool:
    x, y, z = cell
    return 0 <= x < SIZE and 0 <= y < SIZE and 0 <= z < SIZE


class World:
    """A cube of blocks, by default the flat one. Outside it is air that cannot be changed."""

    def __init__(self, blocks: bytes | None = None) -> None:
        half = SIZE**3 // 2
        self.blocks = bytearray(blocks or [Block.DIRT] * half + [Block.AIR] * half)

    def __getitem__(self, cell: Vector) -> int:
        x, y, z = cell
        return self.blocks[(y * SIZE + z) * SIZE + x] if inside(cell) else Block.AIR

    def stops_light(self, cell: Vector) -> bool:
        return self[cell] not in (Block.AIR, Block.GLASS)

    def __setitem__(self, cell: Vector, block: int) -> None:
        x, y, z = cell
        if inside(cell):
            self.blocks[(y * SIZE + z) * SIZE + x] = block
