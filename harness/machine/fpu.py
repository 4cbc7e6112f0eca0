"""Transitional: use `machine.floating` and `isa.floating.image`."""

from typing import Any

from harness.machine import engine as uc
from harness.machine.isa.floating import image

SIZE, ST0, XMM0, INITIAL = 512, 32, 160, image.INITIAL[:512]


def stack_register(status: int, index: int) -> int:
    return uc.REG_FP0 + ((status >> 11) + index) % 8


def save(engine: Any) -> bytes:
    return bytes(engine.floating.save()[:512])


def load(engine: Any, saved: bytes) -> None:
    engine.floating.load(saved)
