"""What the immediates of comparisons and roundings mean."""

from harness.machine.isa.floating.arithmetic import EQUAL, GREATER, LESS, UNORDERED

ROUND_BY_MXCSR, NEVER_INEXACT = 4, 8  # bits of the immediate of `roundps` and `vcvtps2ph`

_ALL = frozenset((LESS, EQUAL, GREATER, UNORDERED))
_FIRST_FOUR = ({EQUAL}, {LESS}, {LESS, EQUAL}, {UNORDERED})


def predicate(number: int) -> tuple[frozenset[int], bool]:
    """One of the 32 predicates of `vcmpps`: the outcomes for which it is true, and whether it
    lets quiet NaNs pass. Legacy SSE has the first 8."""
    true_for = frozenset(_FIRST_FOUR[number & 3])
    if number & 4:
        true_for = _ALL - true_for
    if number & 8:
        true_for ^= {UNORDERED}
    return true_for, (number & 3 in (0, 3)) != bool(number & 16)
