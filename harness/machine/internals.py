"""The private fields of Unicorn 2.1.4 that the machine needs, and no interface offers.

Each is found by values that must stand around it, never by a fixed offset, so that another
build is refused instead of corrupted.
"""

from __future__ import annotations

import ctypes
import struct

from harness.errors import Error
from harness.machine.engine import REG_GENERAL, Engine, library
from harness.machine.registers import ARITHMETIC_FLAGS

COUNT_MARK = 0x0123_4567_89AB  # the count of the run that precedes `Internals()`
_SEARCHED_BYTES = 4096  # struct uc_struct is over twice as long
_PAGE_FIELDS = struct.pack("<II", 4096, 4095)  # target_page_size, target_page_align
_NO_EXIT_REQUEST, _INIT_DONE = 50, 51  # from target_page_size
_CC_SRC, _CC_OP, _CC_OP_EFLAGS = 152, 168, 1  # from rax, in CPUX86State


def _find(memory: bytes, mark: bytes) -> int:
    if memory.count(mark) != 1:
        raise Error("this build of Unicorn is not laid out as 2.1.4: pip install unicorn==2.1.4")
    return memory.index(mark)


class Internals:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        start = engine.handle.value or 0
        fields = ctypes.string_at(start, _SEARCHED_BYTES)
        mark = struct.pack("<Q", COUNT_MARK)

        #: Instructions begun since a counted run started.
        self.counter = ctypes.c_size_t.from_address(start + _find(fields, mark) - 8)

        pages = _find(fields, _PAGE_FIELDS)
        _find(fields[pages + _NO_EXIT_REQUEST : pages + _INIT_DONE + 1], b"\0\1")
        #: By default Unicorn polls for a stop after each load and store. That is slow, and a stop
        #: taken there makes the instruction run twice. With this set, it polls between blocks.
        self.stop_between_blocks = ctypes.c_bool.from_address(start + pages + _NO_EXIT_REQUEST)

        engine.set(REG_GENERAL[0], COUNT_MARK)
        self._clean = engine.save()
        self._rax = _find(self._clean, mark)
        self._exception: int | None = None

    def forget_exception(self, vector: int) -> None:
        """Clear the exception in progress, or the next one would be a double fault."""
        context = bytearray(self._engine.save())
        words = memoryview(context).cast("i")
        if self._exception is None:
            clean = memoryview(self._clean).cast("i")
            changed = (i for i, was in enumerate(clean) if was == -1 and words[i] == vector)
            self._exception = max(changed, default=None)
        if self._exception is not None:
            words[self._exception] = -1
            self._engine.restore(bytes(context))

    # Before an instruction that has a code hook, Unicorn works the flags out. When the
    # instruction then faults or meets a memory hook, it forgets that it did.

    def true_flags(self, rflags: int) -> int:
        """The flags after a hooked instruction has faulted."""
        (flags,) = struct.unpack_from("<Q", self._engine.save(), self._rax + _CC_SRC)
        return rflags & ~ARITHMETIC_FLAGS | int(flags) & ARITHMETIC_FLAGS

    def mend_flags(self) -> None:
        """Call from a memory hook."""
        handle, context = self._engine.handle, self._engine.context
        library.uc_context_save(handle, context)
        struct.pack_into("<I", context, self._rax + _CC_OP, _CC_OP_EFLAGS)
        library.uc_context_restore(handle, context)
