"""Mixing colours."""

from random import Random

import pytest

pytestmark = pytest.mark.asm("baremetal")


def test_each_channel_is_mixed_on_its_own(program):
    random = Random(0)
    for share in (0, 1, 128, 255, 256) * 20:
        first, second = (bytes(random.choices((0, 1, 77, 200, 255), k=3)) for _ in range(2))
        mixed = bytes(a + (b - a) * share // 256 for a, b in zip(first, second, strict=True))
        result = program.call("colour_mix", int.from_bytes(first), int.from_bytes(second), share)
        assert result.eax == int.from_bytes(mixed)
