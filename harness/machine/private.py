"""Where the harness keeps code and data of its own in the guest's address space.

All of it lies in the top 2 GiB, where Linux maps nothing for a program. An instruction can name
such an address in 32 bits, from anywhere and with no register.

The addresses that this module gives out are the same in every machine of the process.
"""

from __future__ import annotations

from functools import cache

from harness.binary.elf import PAGE

_MIB = 1 << 20
START = 0xFFFF_FFFF_A5A0_0000

# The first 2 MiB. Unicorn's TLB is indexed by the low bits of a page's number, and is slow where
# two busy pages share an index. So these pages avoid the round addresses that programs use.
COUNTDOWN = START + 8 * PAGE  # see rewrite/counting.py
STATE = START + 0x173 * PAGE  # registers that Unicorn lacks; a snapshot holds them
STATE_SIZE = 1024
CODE_CHANGED = STATE - 1  # missing; see rewrite/volatile.py
SCRATCH = STATE + STATE_SIZE  # values that last for one instruction
SCRATCH_END = STATE + 4 * PAGE
WINDOWS = STATE + 5 * PAGE  # read-only views of the host's memory
CONSTANTS = STATE + 8 * PAGE  # read-only
CONSTANTS_END = STATE + 64 * PAGE
#: The last byte of a writable page. None of the ALARM_RANGE bytes from there on is writable but
#: this one, so a store to `[ALARM + value]` faults unless the value is 0.
ALARM = STATE + 67 * PAGE - 1
ALARM_RANGE = 32 * _MIB
CODE = START + 2 * _MIB  # the copies of blocks
CODE_END = CODE + 32 * _MIB
AREAS = CODE_END + 2 * _MIB  # what instruments allocate
AREAS_END = 0xFFFF_FFFF_F000_0000

_first_free = {STATE: STATE, SCRATCH: SCRATCH}
constant_pool = bytearray()  # what each machine has at CONSTANTS


def round_up(value: int, multiple: int) -> int:
    return value + -value % multiple


def word_index(address: int) -> int:
    """Where a quadword of state or scratch is in `PrivateMemory.words`."""
    return (address - START) // 8


def _reserve(start: int, end: int, size: int) -> int:
    address = _first_free[start]
    _first_free[start] += round_up(size, 16)
    assert _first_free[start] <= end
    return address


def state(size: int) -> int:
    """The address of bytes that begin as zeros and belong to the CPU's state.

    Each call reserves new bytes for the life of the process, so call it when a module is imported.
    """
    return _reserve(STATE, STATE + STATE_SIZE, size)


def scratch(size: int) -> int:
    """The address of bytes for a copy to work in. Like `state`, call it once."""
    return _reserve(SCRATCH, SCRATCH_END, size)


@cache
def constant(data: bytes) -> int:
    """The address, a multiple of 16, at which copies can read these bytes."""
    address = CONSTANTS + len(constant_pool)
    constant_pool.extend(data + bytes(-len(data) % 16))
    assert CONSTANTS + len(constant_pool) <= CONSTANTS_END
    return address


#: Bits 128 to 255 of ymm0 to ymm15, 16 bytes each.
UPPER_HALVES = state(16 * 16)
#: A quadword that is 1 while a pause waits for the end of some combined instructions.
PAUSE_WAITING = scratch(8)
