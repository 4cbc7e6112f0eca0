"""Checks blocks from `malloc` like variables.

The program's own allocator runs unchanged. Its calls are watched, and the shadow forbids a freed
block and the gap on each side of a live one. Every allocator keeps at least four bytes of its own
between two blocks, and aligns each to 16, which gives the gap.

A block's record lies in the shadow's plane NOTES at the block's address, so that snapshots hold it.
"""

from __future__ import annotations

import struct
from typing import NamedTuple

from harness import errors
from harness.binary.tables import STUB_SECTIONS
from harness.machine.conventions import SYSTEM_V
from harness.machine.cpu import Machine
from harness.machine.instruction import Instruction
from harness.machine.memory import USER_END
from harness.machine.registers import RAX, RSP
from harness.machine.rewrite.code import Code
from harness.observe.strict import heap_code
from harness.observe.strict.accesses import count_of_bytes, is_whole_vector
from harness.observe.strict.context import Context
from harness.observe.strict.frames import FROM_USER, WATCHED, Frame
from harness.observe.strict.heap_code import ALIGNMENT, FREED, GAP, LIVE, POINTER, SIZE, STATE_SHIFT
from harness.observe.strict.shadow import GUARDED, NOTES, PAGE_BYTES, on_stack

MOST_FORBIDDEN = 1 << 20  # bytes of one freed block

#: For each routine, which arguments multiply to give the size.
_SIZE_ARGUMENTS = {
    "malloc": (0,),
    "valloc": (0,),
    "calloc": (0, 1),
    "realloc": (1,),
    "reallocarray": (1, 2),
    "memalign": (1,),
    "aligned_alloc": (1,),
    "posix_memalign": (2,),
}
_IS_DESTINATION = 1  # a bit in a frame's POINTER: it is where the result goes, not a block to free
_RECORD = struct.Struct("<QQ")


class Block(NamedTuple):
    """The record of one block."""

    address: int
    size: int
    state: int  # LIVE or FREED
    site: int  # of the user's call that allocated or freed it, or 0

    @property
    def gap_end(self) -> int:
        return _round_up(self.address + self.size + GAP)


class Heap:
    """Python's part of the checks on the heap. heap_code.py follows the usual calls by itself."""

    def __init__(self, context: Context) -> None:
        self._context, self._image, self._shadow = context, context.image, context.shadow
        self._cells, self._frames = context.cells, context.frames
        self._routines = {
            "malloc": heap_code.entering_allocator(context, is_calloc=False),
            "calloc": heap_code.entering_allocator(context, is_calloc=True),
            "free": heap_code.entering_free(context),
        }
        self.is_used = False  # whether any block has been allocated

    def write_hook(self, code: Code, entry: int) -> None:
        """At the start of a block of the library's code."""
        name = self._image.library_name(entry)
        if name is None or name not in (*_SIZE_ARGUMENTS, "free"):
            return
        section = self._image.section_at(entry)
        if section and section.name in STUB_SECTIONS:
            return  # The routine that the stub leads to has the hook.
        on_entry = self._context.handler(self._on_entry, name)
        if name not in self._routines:
            code.python(on_entry)
            return
        with code.borrow("flags", "rax", "rcx", "rdx", "rsi", "rdi"):
            code.call(self._routines[name])
            code.emit("test ecx, ecx\njz .fine")
            code.python(on_entry)
            code.emit(".fine:")

    def _on_entry(self, name: str, machine: Machine, _instruction: Instruction) -> None:
        cells, frame, rsp = self._cells, self._frames.top, machine.registers[RSP]
        if frame is None or frame.slot != rsp:
            return
        outer = cells[cells.allocating]
        if outer and outer <= frame.address and self._frames.at(outer).flags & WATCHED:
            return  # One of these routines uses another.
        arguments = [machine.registers[number] for number in SYSTEM_V.arguments[:3]]
        frees = name in ("free", "realloc", "reallocarray") and arguments[0]
        if frees and self._reports_bad_free(name, arguments[0]):
            return
        if name == "free":
            self._free(arguments[0])
            return
        size = 1
        for position in _SIZE_ARGUMENTS[name]:
            size *= arguments[position]
        self._frames[frame.address + SIZE] = size
        if name == "posix_memalign":
            self._frames[frame.address + POINTER] = arguments[0] | _IS_DESTINATION
        else:
            self._frames[frame.address + POINTER] = arguments[0] if frees else 0
        self._frames.add_flags(frame, WATCHED)
        cells[cells.allocating] = frame.address

    def on_return(self, frame: Frame) -> None:
        """One of the routines that allocate has returned."""
        machine = self._context.machine
        self._cells[self._cells.allocating], self.is_used = 0, True
        size, pointer = self._frames[frame.address + SIZE], self._frames[frame.address + POINTER]
        address = machine.registers[RAX]
        if pointer & _IS_DESTINATION:
            has_failed = machine.get("eax") != 0
            address = 0 if has_failed else machine.memory.word(pointer - _IS_DESTINATION)
        elif pointer and (address or not size):  # A `realloc` that fails keeps its block.
            self._free(pointer, frame)
        if address and not address % ALIGNMENT:
            block = Block(address, size, LIVE, self._users_site(frame))
            self.forget(address, address + size)
            self._shadow.forbid(address - GAP, address)
            self._shadow.forbid(address + size, block.gap_end)
            self._keep(block)

    def _free(self, address: int, frame: Frame | None = None) -> None:
        block = self._block_at(address)
        if block and self._context.machine.memory.region(address):
            self._shadow.forbid(address, address + min(block.size, MOST_FORBIDDEN))
            self._keep(block._replace(state=FREED, site=self._users_site(frame)))

    def forget(self, start: int, end: int) -> None:
        """This memory has a new use."""
        self._shadow.allow(start, end)
        self._shadow.fill(NOTES, start, _round_up(end), value=False)

    def _users_site(self, left: Frame | None = None) -> int:
        """The innermost call that is the user's own."""
        if left and left.flags & FROM_USER:
            return left.site
        return next((each.site for each in self._frames if each.flags & FROM_USER), 0)

    # Records

    def _keep(self, block: Block) -> None:
        area, shadow = self._shadow.make(block.address // PAGE_BYTES)
        record = _RECORD.pack(block.size | (block.state << STATE_SHIFT), block.site)
        area.write(shadow + NOTES + block.address % PAGE_BYTES, record)

    def _block_at(self, address: int) -> Block | None:
        if address % ALIGNMENT or address >= USER_END:
            return None
        size, site = _RECORD.unpack(self._shadow.read(NOTES, address, _RECORD.size))
        state, size = divmod(size, 1 << STATE_SHIFT)
        return Block(address, size, state, site) if state else None

    def _block_before(self, address: int) -> Block | None:
        """The nearest block that begins at or below an address."""
        end = _round_up(address + 1)
        region = self._context.machine.memory.region(address)
        while region and end > region.start:
            start = max(end - PAGE_BYTES, region.start)
            if used := len(self._shadow.read(NOTES, start, end - start).rstrip(b"\0")):
                return self._block_at(start + _round_down(used - 1))
            end = start
        return None

    # Findings

    def _described(self, block: Block) -> str:
        verb = "allocated" if block.state == LIVE else "freed"
        where = f" at {self._image.place(block.site)}" if block.site else ""
        return f"a block of {block.size} bytes that was {verb}{where}"

    def _reports_bad_free(self, name: str, address: int) -> bool:
        """A pointer that is not known may be from before strict mode began, and so passes."""
        block = self._block_at(address)
        if block and block.state == LIVE:
            return False
        block = block or self._block_before(address)
        if block and block.address == address:
            what = f"{self._described(block)}: a block can be freed only once"
        elif block and block.state == LIVE and address < block.gap_end:
            what = f"a pointer {address - block.address} bytes into {self._described(block)}"
        elif on_stack(address) or self._image.section_at(address):
            place = "the stack" if on_stack(address) else self._image.symbols.name(address)
            what = f"a pointer to {place}, which did not come from malloc"
        else:
            return False
        site = self._users_site()
        return bool(site) and self._context.report(errors.HeapMisuse, site, f"gives {name} {what}")

    def forbidden(self, address: int, size: int, writes: bool) -> str | None:
        """What is wrong with an access, in words that follow the routine's name."""
        guarded = self._shadow.read(GUARDED, address, size)
        finds_an_end = not writes and not all(guarded) and is_whole_vector(address, size)
        if finds_an_end or not any(guarded):
            return None
        bad = address + guarded.index(1)
        what = f"{'writes' if writes else 'reads'} {count_of_bytes(size)}"
        block, following = self._block_before(bad), self._block_at(_round_down(bad + GAP))
        if block and bad < block.address + block.size:
            return f"{what} at offset {address - block.address} of {self._described(block)}"
        # An access that begins at a live block, or in it, is that block's overrun.
        runs_on = block and block.state == LIVE and address <= block.address + block.size
        if following and following.address > bad and not runs_on:
            distance = following.address - address
            return f"{what}, {distance} before the start of {self._described(following)}"
        if block and bad < block.gap_end:
            offset = address - block.address
            return f"{what} at offset {offset}, past the end of {self._described(block)}"
        return f"{what} at {address:#x}, in heap memory that has been freed"


def _round_down(address: int) -> int:
    return address - address % ALIGNMENT


def _round_up(address: int) -> int:
    return _round_down(address + ALIGNMENT - 1)
