"""An AVX2 image kernel, checked against NumPy at random sizes, strides and alignments."""

import pytest

from harness import buffer, i32

np = pytest.importorskip("numpy")

pytestmark = pytest.mark.asm("blend.asm", strict=True)


def reference(dst, src, weight):
    return (dst.astype(int) * (64 - weight) + src.astype(int) * weight + 32) >> 6


@pytest.mark.parametrize("seed", range(20))
def test_any_size_stride_and_alignment(program, seed):
    random = np.random.default_rng(seed)
    height, width, weight = random.integers(1, 9), random.integers(1, 130), random.integers(65)
    dst, src = random.integers(256, size=(2, height, width), dtype=np.uint8)
    expected = reference(dst, src, weight)

    # Each row has a fence after it. A negative stride is an image that is stored bottom up.
    a = buffer(dst, stride=width + random.integers(40), offset=random.integers(32))
    b = buffer(src, stride=(width + random.integers(40)) * random.choice([1, -1]))
    program.call("blend", a, a.stride, b, b.stride, i32(width), i32(height), i32(weight))

    np.testing.assert_array_equal(dst, expected)


def test_two_blocks_of_one_frame(program):
    frame = np.random.default_rng(0).integers(256, size=(32, 128), dtype=np.uint8)
    dst, src, stride = frame[2:10, 5:50], frame[20:28, 70:115], frame.strides[0]
    expected = reference(dst, src, 16)

    # A write to any pixel of the frame outside these two views would be an error.
    program.call("blend", dst, stride, src, stride, i32(45), i32(8), i32(16))

    np.testing.assert_array_equal(dst, expected)
