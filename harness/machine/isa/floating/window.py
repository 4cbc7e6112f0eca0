"""The window: 4 KiB of Unicorn's own CPU state, from the top of the x87 stack on.

Unicorn's arithmetic gathers exception flags that none of its instructions or interfaces report.
They lie in the window, which Python reads and writes directly and the guest may only read. It
holds no host pointer.

Each field is found by a value that is put there, never by a fixed offset, so that another build
of Unicorn is refused instead of corrupted.
"""

from __future__ import annotations

import ctypes
import struct
from typing import NamedTuple

from harness.machine import engine as uc
from harness.machine.internals import find_cpu_state, require_layout

SIZE = 4096
X87_STRIDE, XMM_STRIDE = 16, 64  # from one register to the next

# The bytes of a `float_status`: the settings and flags of Unicorn's arithmetic.
ROUNDING, FLAGS, PRECISION, FLUSH_RESULTS, FLUSH_OPERANDS = 1, 2, 3, 4, 5
# FLAGS has x86's six exception flags, and above them two that say a denormal was flushed to zero.

_MARK = 0x5EED_0F_F10A7_BA5E


class Layout(NamedTuple):
    """Where the fields lie in the window."""

    top: int  # 4 bytes
    status: int  # 2 bytes, of which the condition codes are right
    control: int  # 2 bytes
    tags: int  # a byte for each x87 register
    registers: int  # the x87's, by their own numbers and not from the top of the stack
    operand_address: int  # of the last x87 instruction that had one
    x87: int  # a float_status
    source: int  # the source operand of the last x87 instruction that computed into st0
    sse: int  # a float_status
    mxcsr: int  # as last loaded
    xmm: int
    #: A byte for each value of the SSE flags: whether an instruction that leaves them so must be
    #: done again in Python (see careful.py). It lies in xmm16 and up, which this CPU does not have.
    redo_table: int


_found: tuple[int, Layout] | None = None


def open_window(engine: uc.Engine) -> tuple[int, Layout]:
    """The window's host address, and its layout."""
    global _found
    state = find_cpu_state(engine)
    if _found is None:
        context = engine.save()
        _found = _find_fields(engine, state)
        engine.restore(context)
    start, layout = _found
    return state + start, layout


def layout() -> Layout:
    """The window's layout, which is the same for every engine. One must have been opened."""
    assert _found is not None
    return _found[1]


def _find_fields(engine: uc.Engine, state: int) -> tuple[int, Layout]:
    """Where the window starts in the CPU state, and its layout."""
    round_up_to_53_bits, round_down = 0x0A7F, 0x3FBD
    engine.set(uc.REG_FPCW, round_up_to_53_bits)
    engine.set(uc.REG_FPSW, 5 << 11 | 0x4100)
    engine.set(uc.REG_FPTAG, 0x3C0F)
    engine.set(uc.REG_MXCSR, round_down)
    marked = (uc.REG_FP0, uc.REG_FP0 + 7, uc.REG_XMM0, uc.REG_XMM0 + 15)
    for number, register in enumerate(marked):
        engine.set(register, _MARK + number)
    memory = ctypes.string_at(state, len(engine.context))

    # The top, the status word, the control word and the tags, as they were just set.
    head = struct.pack("<IHH8B", 5, 0x4100, round_up_to_53_bits, 1, 1, 0, 0, 0, 1, 1, 0)
    require_layout(memory.count(head) == 1)
    start = memory.index(head)
    window = memory[start : start + SIZE]
    st_first, st_last, xmm_first, xmm_last = (
        window.find(struct.pack("<Q", _MARK + number)) for number in range(len(marked))
    )
    require_layout(st_last - st_first == 7 * X87_STRIDE and xmm_last - xmm_first == 15 * XMM_STRIDE)
    # Each float_status is known by its rounding mode, and the x87's also by its precision.
    x87 = window.find(bytes([0, 2, 0, 64, 0, 0, 0, 0]), st_last + X87_STRIDE, xmm_first)
    sse = window.find(bytes([0, 1, 0, 0, 0, 0, 0, 0]) + struct.pack("<I", round_down), x87)
    require_layout(len(window) == SIZE and 0 < x87 < sse < xmm_first)
    return start, Layout(
        top=0,
        status=4,
        control=6,
        tags=8,
        registers=st_first,
        operand_address=x87 - 8,
        x87=x87,
        source=x87 + 8,
        sse=sse,
        mxcsr=sse + 8,
        xmm=xmm_first,
        redo_table=xmm_first + 16 * XMM_STRIDE,
    )
