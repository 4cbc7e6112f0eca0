"""What the immediates of comparisons and roundings mean."""

from harness.machine.isa.floating.arithmetic import EQUAL, GREATER, LESS, UNORDERED

ROUND_BY_MXCSR, NEVER_INEXACT = 4, 8  # bits of the immediate of `roundps` and `vcvtps2ph`

_ALL = frozenset((LESS, EQUAL, GREATER, UNORDERED))
#: Predicates 0 to 3: the outcomes for which each is true, and whether it lets quiet NaNs pass.
_FIRST_FOUR = (({EQUAL}, True), ({LESS}, False), ({LESS, EQUAL}, False), ({UNORDERED}, True))
# The higher bits of a predicate's number change those four.
_NEGATED, _UNORDERED_FLIPPED, _QUIET_FLIPPED = 4, 8, 16


def predicate(number: int) -> tuple[frozenset[int], bool]:
    """One of the 32 predicates of `vcmpps`: the outcomes for which it is true, and whether it
    lets quiet NaNs pass. Legacy SSE has the first 8."""
    outcomes, is_quiet = _FIRST_FOUR[number % 4]
    true_for = frozenset(outcomes)
    if number & _NEGATED:
        true_for = _ALL - true_for
    if number & _UNORDERED_FLIPPED:
        true_for ^= {UNORDERED}
    if number & _QUIET_FLIPPED:
        is_quiet = not is_quiet
    return true_for, is_quiet
