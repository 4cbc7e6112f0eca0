"""The projection of walls and sprites onto the screen. Depths and offsets are scaled by 1024."""

from __future__ import annotations

from typing import NamedTuple

from harness.model.maths import COS, ONE, SIN, fp_div, toward_zero
from harness.model.raycaster import rays
from harness.model.raycaster.weapons import BLAST_TICKS
from harness.model.raycaster.world import CELL, Player, Sprite, Type, World

PLANE = 591  # how far the camera plane reaches to each side: 1024 tan 30
NEAREST_SPRITE = 204

# For each kind of each type: its height, in 256ths of a wall's, and width, in 256ths of a cell.
SIZES = {
    Type.BARREL: [(192, 92)],
    Type.PILLAR: [(256, 92)],
    Type.KEY: [(128, 44)] * 3,
    Type.ENEMY: [(192, 128), (144, 104), (216, 108), (320, 208)],
    Type.CORPSE: [(64, 160), (36, 88), (44, 112), (80, 208)],
    Type.SUPPLY: [(64, 60), (52, 56), (56, 144)],
    Type.BLAST: [(320, 320)],
    Type.WRECK: [(80, 100)],
}
SMALL_BLAST, SMALL_BLAST_TICKS = (200, 170), 6  # a blast's size in its first and its last ticks


class Box(NamedTuple):
    """The rectangle of the view that a sprite covers. It may reach outside the view."""

    left: int
    top: int
    width: int
    height: int
    depth: int


def camera_space(player: Player, x: int, y: int) -> tuple[int, int]:
    """A place's depth, and its offset to the right."""
    cos, sin, dx, dy = COS[player.angle], SIN[player.angle], x - player.x, y - player.y
    return (dx * cos + dy * sin) // CELL, (dy * cos - dx * sin) // CELL


class View(NamedTuple):
    """The picture inside the border, in pixels."""

    width: int
    height: int

    @classmethod
    def on_terminal(cls, columns: int, rows: int, pixels_to_a_cell: int) -> View:
        return cls(columns - 2, (rows - 3) * pixels_to_a_cell)

    def column_direction(self, angle: int, column: int) -> tuple[int, int]:
        """The direction of the ray through a column's middle. It ends on the camera plane."""
        cos, sin = COS[angle], SIN[angle]
        offset = toward_zero((2 * column + 1 - self.width) * PLANE, self.width)
        return cos - sin * offset // ONE, sin + cos * offset // ONE

    def walls(self, world: World) -> list[rays.Hit]:
        return [
            rays.trace(world, *self.column_direction(world.player.angle, column), as_seen=True)
            for column in range(self.width)
        ]

    def wall_height(self, distance: int) -> int:
        return self.height * ONE // distance

    def wall_rows(self, distance: int) -> range:
        top = max(0, (self.height - self.wall_height(distance)) // 2)
        return range(top, self.height - top)

    def project_column(self, offset: int, depth: int) -> int:
        """The first column whose ray passes to the right of a point."""
        from_middle = fp_div(offset * self.width * ONE // 2, depth * PLANE)
        return (from_middle + 128 * self.width + 128) // 256

    def sprite_box(self, player: Player, sprite: Sprite) -> Box:
        depth, offset = camera_space(player, sprite.x, sprite.y)
        tall, wide = SIZES[sprite.type][sprite.kind]
        full_size = SMALL_BLAST_TICKS < sprite.stun_timer <= BLAST_TICKS - SMALL_BLAST_TICKS
        if sprite.type is Type.BLAST and not full_size:
            tall, wide = SMALL_BLAST
        wall_height = max(1, self.wall_height(depth))
        height = (tall * wall_height + 255) // 256  # rounded up, so that nothing vanishes
        foot = (self.height + wall_height + 1) // 2
        half_width = wide * ONE // CELL // 2
        left = self.project_column(offset - half_width, depth)
        right = self.project_column(offset + half_width, depth)
        return Box(left, foot - height, max(1, right - left), height, depth)
