"""The bytes of the jumps that lead into copies, and from one copy to the next."""

JUMP = b"\xe9"  # then a 32-bit distance
JUMP_SIZE = 5
JUMP_THROUGH_SIZE = 7


def jump_through(slot: int) -> bytes:
    """`jmp [slot]`, which reaches a copy from anywhere."""
    return b"\xff\x24\x25" + low_half(slot)


def low_half(address: int) -> bytes:
    """An address as an instruction holds it: 32 bits, which the CPU extends by their sign."""
    return address.to_bytes(8, "little")[:4]


def distance(end_of_jump: int, destination: int) -> bytes:
    """The last four bytes of a direct jump."""
    return (destination - end_of_jump).to_bytes(4, "little", signed=True)
