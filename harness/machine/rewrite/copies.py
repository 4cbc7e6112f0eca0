"""The copies of one machine: where they lie, and the jumps between them.

A jump to a block that has no copy yet goes to a *landing*: a few bytes that are filled in when
Unicorn first comes to translate them. So no code that has been translated ever changes.

Unicorn links two blocks directly only if they share a page. Copies therefore fill a page from its
start, and their landings and 8-byte slots fill the same page from its end.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from typing import NamedTuple

from harness.binary.elf import EXECUTE, PAGE, WRITE
from harness.machine import iced, private
from harness.machine.instruction import Instruction
from harness.machine.memory import Memory
from harness.machine.rewrite.additions import DURING, Additions, Handler, Place, Site
from harness.machine.rewrite.assembler import assemble
from harness.machine.rewrite.blocks import MOST_INSTRUCTIONS, Block, find_block
from harness.machine.rewrite.code import LINK, Code
from harness.machine.rewrite.copier import JUMP_TO_NEXT, STALE, Copier, copy_of

CELL = 8  # the size of a landing, and of a slot
_RETURN = re.compile(r"(?<![\w.])ret\b")
_NEARLY_FULL = private.CODE_END - (4 << 20)


class Copy(NamedTuple):
    start: int
    instructions: tuple[Instruction, ...]  # none, for a routine that copies call
    sites: dict[int, Site]


class Copies:
    def __init__(self, memory: Memory, additions: Additions) -> None:
        self._memory, self.additions = memory, additions
        self._area = memory.private.code
        #: The original address that each landing stands for.
        self.landings: dict[int, int] = {}
        #: By the address just past each call to Python.
        self.traps: dict[int, tuple[Handler, Place]] = {}
        self._unfilled: dict[int, bool] = {}  # for each landing, whether its block has changed
        self._entries: dict[int, int] = {}  # the copy of each block in read-only memory
        self._slots: dict[int, int] = {}  # for each block, where the address of its copy is kept
        self._parts: dict[tuple[int, int], int] = {}
        self._routines: dict[str, int] = {}
        self._copies: list[Copy] = []
        self._starts: list[int] = []
        self._top = self._floor = self._page_end = private.CODE  # the free space lies between

    @property
    def is_nearly_full(self) -> bool:
        return self._top > _NEARLY_FULL

    # Finding and making copies

    def slot_for(self, address: int, block: Block) -> int:
        """Where the address of this block's copy can be read."""
        if address not in self._slots:
            self._slots[address] = self._slot(self._entries.get(address) or self._copy(block))
        return self._slots[address]

    def part(self, address: int, count: int) -> int:
        """A copy of only the first few instructions of a block."""
        if (address, count) not in self._parts or self._is_writable(address, 1):
            block = find_block(self._memory, address, self.additions.modes)
            copier = copy_of(block, self.additions, count, self._is_writable(address, 1))
            self._parts[address, count] = self._place(copier)
        return self._parts[address, count]

    def _is_writable(self, address: int, size: int) -> bool:
        regions = map(self._memory.region, (address, address + max(size - 1, 0)))
        return any(region and region.access & WRITE for region in regions)

    def _copy(self, block: Block, landing: int = 0) -> int:
        """The copy begins on the landing that leads to it, if there is room after that."""
        address = block.instructions[0].address
        is_writable = self._is_writable(address, len(block.code))
        copier = copy_of(block, self.additions, MOST_INSTRUCTIONS, is_writable)
        return self._place(copier, None if is_writable else address, landing)

    def fill(self, landing: int) -> Block | None:
        """If this is a landing that is still empty, make it lead on."""
        has_changed = self._unfilled.pop(landing, None)
        if has_changed is None:
            return None
        address, block = self.landings[landing], None
        if address not in self._entries and self._memory.reach(address, 1, EXECUTE):
            block = find_block(self._memory, address, self.additions.modes)
            if self._is_writable(address, len(block.code)):
                slot = self.slot_for(address, block)
                if has_changed:
                    self._write(slot, self._copy(block).to_bytes(8, "little"))
                self._write(landing, _jump_through(slot))
                return block
            if self.additions.wants_copy(block) and self._copy(block, landing) == landing:
                del self.landings[landing]
                return block
        if address in self._entries:
            self._write(landing, b"\xe9" + _distance(landing + 5, self._entries[address]))
        else:
            self._write(landing, _jump_through(self._slot(address)))
        return block

    def _place(self, copier: Copier, entry_for: int | None = None, landing: int = 0) -> int:
        code, own = copier.code, copier.code.instructions[0].address
        text = code.bytes.copy()
        routines = [(end, self._routine(text)) for end, text in code.calls]
        cells = len(copier.exits) + len(copier.returns)
        size = len(text) + CELL
        fits_on_landing = (
            self._top == landing + CELL and landing + size <= self._floor - CELL * cells
        )
        start = landing if fits_on_landing else self._make_room(size, cells)
        if entry_for is not None:
            self._entries[entry_for] = start
        for end, routine in routines:
            text[end - 9 : end - 5] = _low_half(start + end)
            text[end - 4 : end] = _distance(start + end, routine)
        for end, address in copier.returns:
            text[end - 4 : end] = _low_half(self._slot(address, has_room=True))
        exits, last_exit = copier.exits, copier.last_exit
        if copier.ends_with_jump and last_exit in self._entries:
            text[-len(JUMP_TO_NEXT) :] = b"\xe9\0\0\0\0"
            exits, last_exit = [*exits, (len(text), last_exit)], None
        for end, target in exits:
            destination = self._entries.get(target)
            if destination is None:
                self._floor -= CELL
                destination = self._floor
                self._add_landing(destination, own if target == STALE else target, target == STALE)
            text[end - 4 : end] = _distance(start + end, destination)
        self._top = start + len(text)
        if last_exit is not None:
            self._add_landing(self._top, last_exit, False)
            self._top += CELL
        self._write(start, text)
        self._add(start, code)
        return start

    def _add(self, start: int, code: Code) -> None:
        self._memory.private.update_constants()
        self._starts.append(start)
        self._copies.append(Copy(start, code.instructions, code.sites))
        for end, (handler, site) in code.traps.items():
            self.traps[start + end] = handler, Place(code.instructions, site, False)

    def _add_landing(self, landing: int, address: int, has_changed: bool) -> None:
        self.landings[landing] = address
        self._unfilled[landing] = has_changed

    def _routine(self, text: str) -> int:
        if text not in self._routines:
            code = assemble(_RETURN.sub(f"jmp qword [{LINK}]", text)).code
            self._routines[text] = start = self._make_room(len(code), 0)
            self._top = start + len(code)
            self._write(start, code)
            self._starts.append(start)
            self._copies.append(Copy(start, (), {}))
        return self._routines[text]

    def _slot(self, value: int, has_room: bool = False) -> int:
        if not has_room:
            self._make_room(0, 1)
        self._floor -= CELL
        self._write(self._floor, value.to_bytes(8, "little"))
        return self._floor

    def _make_room(self, size: int, cells: int) -> int:
        """Where code of this size can begin."""
        needed = size + CELL * cells
        if self._top + needed > self._floor:
            self._top = self._page_end
            self._floor = self._page_end = self._top + needed + PAGE - 1 & -PAGE
            self._memory.private.map_code(self._page_end)
        return self._top

    def _write(self, address: int, data: bytes | bytearray) -> None:
        self._area[address - private.CODE : address - private.CODE + len(data)] = data

    # From a copy back to the program

    def place(self, rip: int) -> Place | None:
        """None at a landing, or outside the copies: there the program's state is as it seems."""
        if not private.CODE <= rip < self._page_end or rip in self.landings:
            return None
        copy = self._copies[bisect_right(self._starts, rip) - 1]
        if not copy.instructions:
            caller = self.place(self._memory.private.word(LINK))
            return caller and Place(caller.instructions, caller.site._replace(phase=DURING), False)
        offset = max(offset for offset in copy.sites if offset <= rip - copy.start)
        site = copy.sites[offset]
        return Place(copy.instructions, site, site.is_boundary and offset == rip - copy.start)

    def holds_instruction_at(self, address: int) -> bool:
        """False where only a stray jump can lead: into an instruction, a slot or free space."""
        if address in self.landings or address in self.traps:
            return True
        index = bisect_right(self._starts, address) - 1
        if index < 0 or address >= self._top or self._starts[index] == address:
            return index >= 0 and address < self._top
        start = self._starts[index]
        code = bytes(self._area[start - private.CODE : address - private.CODE])
        return not any(raw.is_invalid for raw in iced.Decoder(64, code))


def _jump_through(slot: int) -> bytes:
    return b"\xff\x24\x25" + _low_half(slot)


def _low_half(address: int) -> bytes:
    return address.to_bytes(8, "little")[:4]


def _distance(origin: int, destination: int) -> bytes:
    return (destination - origin).to_bytes(4, "little", signed=True)
