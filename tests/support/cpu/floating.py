"""The floating-point side of the differential test: its values, and what may differ."""

from tests.support.cpu.state import FSW, MXCSR

_FRACTION_BITS = {16: 10, 32: 23, 64: 52, 80: 63}
_DENORMAL_FLAG = 2


def _number(rng, bits, ordinary):
    fraction_bits = _FRACTION_BITS[bits]
    exponent_bits = bits - 1 - fraction_bits - (bits == 80)
    top = (1 << exponent_bits) - 1
    bias = top >> 1
    fraction = rng.getrandbits(fraction_bits)
    if rng.random() < 0.4:  # few digits: exact results, and ties in rounding
        fraction &= -1 << fraction_bits - rng.randrange(5)
    if ordinary:
        exponent = bias + rng.randrange(-4, 8)
    else:
        near_integer_limits = min(top, bias + rng.choice((15, 23, 30, 31, 52, 62, 63)))
        exponent = rng.choice((0, 0, 1, top - 1, top, top, near_integer_limits, rng.randrange(top)))
        fraction = rng.choice((0, 0, 1, (1 << fraction_bits) - 1, fraction, fraction))
    if bits == 80:
        fraction |= bool(exponent) << 63
    return rng.getrandbits(1) << bits - 1 | exponent << bits - 1 - exponent_bits | fraction


def lanes(rng, bits, count):
    """The bit patterns of the floats in one vector."""
    share_of_edges = rng.choice((0, 0.2, 0.7))
    return [_number(rng, bits, rng.random() >= share_of_edges) for _ in range(count)]


def control(rng, form):
    """The x87's control word, status word and abridged tags, and MXCSR, for a case to start with."""
    mxcsr = 0x1F80 | rng.getrandbits(2) << 13
    control_word = 0x37F | rng.getrandbits(2) << 10
    if rng.random() < 0.25:
        mxcsr |= rng.choice((0x40, 0x8000, 0x8040))  # denormals are zero, flush to zero
        control_word &= ~rng.choice((0x100, 0x300))  # double or single precision
    if rng.random() < 0.15:
        unmasked = rng.getrandbits(6) & ~_DENORMAL_FLAG
        mxcsr &= ~(unmasked << 7)
        control_word &= ~unmasked
    top = rng.getrandbits(3)
    depth = rng.choice((7, 7, 7, 7, 7, 7, 8, rng.randrange(8)))
    tags = sum(1 << (top + index) % 8 for index in range(depth))
    return control_word, top << 11 | rng.getrandbits(16) & 0x4700, tags, mxcsr


def prepare(rng, case):
    """A last change to a case, for a form that needs particular values."""
    return case


def blur(case, outcome):
    """The outcome, with what may differ between correct CPUs set to zero."""
    state = outcome.state
    for offset in (FSW, MXCSR):
        if state.fpu[offset] & _DENORMAL_FLAG:
            state = state.with_fpu(offset, bytes([state.fpu[offset] & ~_DENORMAL_FLAG]))
    return outcome._replace(state=state)


def close_enough(case, native, emulated):
    """Whether the approximate results that `blur` hides are within their tolerance."""
    return True
