"""The player: a box that looks, walks, jumps, flies and builds, sixty ticks a second."""

import itertools
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from harness.model.maths import clamp
from harness.model.voxel.heading import DEGREE, HEADING_ONE, SINE_ONE, cosine, heading, sine
from harness.model.voxel.tracer import UNIT, Hit, hits
from harness.model.voxel.world import AXES, Block, Vector, World, X, Y, Z, inside, moved

BLOCK = 1 << 16  # the length of a block, in the units of the player's position
TICKS = 60

EYE_HEIGHT = round(1.8 * BLOCK)
HALF_WIDTH = int(0.3 * BLOCK)
BELOW = (HALF_WIDTH, EYE_HEIGHT, HALF_WIDTH)  # how far the body reaches from the eyes
ABOVE = (HALF_WIDTH, int(0.1 * BLOCK), HALF_WIDTH)

WALK_SPEED = round(3 * BLOCK / TICKS)
FLY_SPEED = 2 * WALK_SPEED
JUMP_SPEED = 8 * BLOCK // TICKS
GRAVITY = 20 * BLOCK // TICKS**2
TURN_SPEED = int(math.degrees(1.2) * DEGREE / TICKS)

CONTROLS = ("w", "s", "d", "a", "right", "left", "up", "down", "space", "c")


@dataclass
class Player:
    """The player's state, named as the fields of the game's `Game` are."""

    world: World
    eye: Vector = (16 * BLOCK, 16 * BLOCK + EYE_HEIGHT, 16 * BLOCK)
    yaw: int = 0
    pitch: int = 0
    rise: int = 0  # the upward speed
    grounded: bool = True
    flying: bool = False

    def tick(self, held: Collection[str]) -> None:
        """Move for one tick, with some of CONTROLS held."""

        def balance(key: str, opposite: str) -> int:
            """1 if only the key is held, -1 if only its opposite is, and otherwise 0."""
            return (key in held) - (opposite in held)

        self.yaw = (self.yaw + TURN_SPEED * balance("right", "left")) % (360 * DEGREE)
        self.pitch += TURN_SPEED * balance("up", "down")
        self.pitch = clamp(self.pitch, -90 * DEGREE, 90 * DEGREE)
        self._walk(balance("w", "s"), balance("d", "a"))
        if self.flying:
            self.rise, self.grounded = 0, False
            self.move(Y, FLY_SPEED * balance("space", "c"))
        else:
            self._fall(jump="space" in held)

    def _walk(self, ahead: int, aside: int) -> None:
        speed = FLY_SPEED if self.flying else WALK_SPEED
        if ahead and aside:
            speed = int(speed / math.sqrt(2))
        sin, cos = sine(self.yaw), cosine(self.yaw)
        for axis, share in (X, ahead * sin + aside * cos), (Z, aside * sin - ahead * cos):
            self.move(axis, (speed * share + SINE_ONE // 2) // SINE_ONE)

    def _fall(self, jump: bool) -> None:
        if jump and self.grounded:
            self.rise = JUMP_SPEED
        distance = self.rise - GRAVITY // 2
        stopped = self.move(Y, distance)
        self.rise = 0 if stopped else self.rise - GRAVITY
        self.grounded = stopped and distance < 0

    def move(self, axis: int, distance: int) -> bool:
        """Move by less than a block, or as far as what is in the way. True if something was."""
        self.eye = moved(self.eye, axis, distance)
        if not self.blocked():
            return False
        if distance < 0:
            self.eye = moved(self.eye, axis, (BELOW[axis] - self.eye[axis]) % BLOCK)
        else:
            self.eye = moved(self.eye, axis, -((self.eye[axis] + ABOVE[axis]) % BLOCK))
        return True

    def cells(self) -> Iterator[Vector]:
        """The cells that the body overlaps."""
        xs, ys, zs = (
            range((self.eye[a] - BELOW[a]) // BLOCK, math.ceil((self.eye[a] + ABOVE[a]) / BLOCK))
            for a in AXES
        )
        return itertools.product(xs, ys, zs)

    def blocked(self) -> bool:
        """Whether the body overlaps a solid block or the outside of the world."""
        passable = (Block.AIR, Block.WATER)
        return any(not inside(cell) or self.world[cell] not in passable for cell in self.cells())

    def look_along(self, direction: Vector) -> Hit | None:
        """The nearest block in a direction that has the scale of a heading."""
        return next(self.blocks_along(direction), None)

    def blocks_along(self, direction: Vector) -> Iterator[Hit]:
        x, y, z = (part * UNIT // BLOCK for part in self.eye)
        dx, dy, dz = (part * UNIT // HEADING_ONE for part in direction)
        return hits(self.world, (x, y, z), (dx, dy, dz))

    def aim(self) -> Hit | None:
        return self.look_along(heading(self.yaw, self.pitch).forward)

    def place(self, block: int) -> None:
        """Put a block on the face aimed at, unless the body is there."""
        if (hit := self.aim()) and hit.front not in self.cells():
            self.world[hit.front] = block

    def remove(self) -> None:
        if hit := self.aim():
            self.world[hit.cell] = Block.AIR
