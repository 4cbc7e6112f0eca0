"""Angles, in 256ths of a degree, and the directions that they give."""

from typing import NamedTuple

from harness.model.maths import ONE, SIN
from harness.model.voxel.world import Vector

DEGREE = 256
SINE_ONE = ONE * DEGREE
HEADING_ONE = 1 << 28


class Heading(NamedTuple):
    forward: Vector
    right: Vector
    up: Vector


def sine(angle: int) -> int:
    """A sine, by linear interpolation between those of whole degrees."""
    degrees, part = divmod(angle, DEGREE)
    return SIN[degrees % 360] * (DEGREE - part) + SIN[(degrees + 1) % 360] * part


def cosine(angle: int) -> int:
    return sine(angle + 90 * DEGREE)


def heading(yaw: int, pitch: int) -> Heading:
    """The view's three unit vectors. At a yaw of zero, forward is -z and right is +x."""

    def product(a: int, b: int = SINE_ONE) -> int:
        return a * b * HEADING_ONE // SINE_ONE**2

    sin_yaw, cos_yaw, sin_pitch, cos_pitch = sine(yaw), cosine(yaw), sine(pitch), cosine(pitch)
    return Heading(
        forward=(product(sin_yaw, cos_pitch), product(sin_pitch), product(-cos_yaw, cos_pitch)),
        right=(product(cos_yaw), 0, product(sin_yaw)),
        up=(product(-sin_yaw, sin_pitch), product(cos_pitch), product(cos_yaw, sin_pitch)),
    )
