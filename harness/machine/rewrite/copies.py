"""The copies of one machine: where they lie, and the jumps between them.

A jump to a block that has no copy yet goes to a *landing*: a few bytes that are filled in when
Unicorn first comes to translate them. In a long run, the jump is then pointed past it.

Unicorn links two blocks directly only if they share a page. Copies therefore fill a page from its
start, and their landings and 8-byte slots fill the same page from its end.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from typing import NamedTuple

from harness.binary.elf import EXECUTE, PAGE
from harness.machine import private
from harness.machine.instruction import Instruction, decode_all
from harness.machine.memory import Memory
from harness.machine.rewrite.additions import Additions
from harness.machine.rewrite.assembler import assemble
from harness.machine.rewrite.blocks import MOST_INSTRUCTIONS, Block, find_block
from harness.machine.rewrite.code import LINK, Code
from harness.machine.rewrite.copier import CHANGED, FIXED, VOLATILE, Copier, copy_of
from harness.machine.rewrite.jumps import JUMP, JUMP_SIZE, distance, jump_through, low_half
from harness.machine.rewrite.sites import DURING, Handler, Place, Site

CELL = 8  # the size of a landing, and of a slot
_OPPOSITE_CONDITION = 1  # the bit of a conditional jump's opcode that negates it
_RETURN = re.compile(r"(?<![\w.])ret\b")
_NEARLY_FULL = private.CODE_END - (4 << 20)


class Copy(NamedTuple):
    """A copy in its place."""

    start: int
    size: int
    instructions: tuple[Instruction, ...]  # none, for a routine that copies call
    sites: dict[int, Site]
    entries: set[int]  # offsets that are known to begin an instruction


class Copies:
    """Makes and places copies, and finds what an address in one means to the program."""

    def __init__(self, memory: Memory, additions: Additions) -> None:
        self._memory, self.additions = memory, additions
        self._area = memory.private.code
        #: The original address that each landing stands for.
        self.landings: dict[int, int] = {}
        #: By the address just past each call to Python.
        self.traps: dict[int, tuple[Handler, Place]] = {}
        #: For each access that calls Python by faulting, the address just past it.
        self.alarms: dict[int, int] = {}
        self._unfilled: set[int] = set()  # the landings that Unicorn has not come to yet
        self._jumps_to: dict[int, int] = {}  # for a landing, the address past the jump to it
        self._shortcuts: list[tuple[int, int]] = []  # such a jump, and where its landing leads
        self._entries: dict[int, int] = {}  # the copy of each block
        self._slots: dict[int, int] = {}  # for each block, where the address of its copy is kept
        self._versions: dict[tuple[int, bytes, int], int] = {}  # copies that no jump leads to
        self._changed: set[int] = set()  # the volatile blocks whose bytes have changed
        self._routines: dict[str, int] = {}  # the address of each text that `Code.call` was given
        self._copies: list[Copy] = []
        self._starts: list[int] = []  # of `_copies`, which are in the order of their addresses
        # The present page is free from `_top` up to `_floor`.
        self._top = self._floor = self._page_end = private.CODE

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
        block = find_block(self._memory, address, self.additions.modes)
        key = address, block.code, count
        if key not in self._versions:
            self._versions[key] = self._place(self._copier(block, count))
        return self._versions[key]

    def copy_changed_block(self, address: int) -> int | None:
        """Make all that led to a volatile block's old copy lead to one of its present bytes.

        The first time, that copy is overwritten with a jump through the block's slot, and its
        address is returned. From then on, only the slot has to change.
        """
        is_first_change = address not in self._changed
        self._changed.add(address)
        version = self.part(address, MOST_INSTRUCTIONS)
        if address not in self._slots:
            self._slots[address] = self._slot(version)
        self._write(self._slots[address], version.to_bytes(CELL, "little"))
        if not is_first_change:
            return None
        self._write(self._entries[address], jump_through(self._slots[address]))
        return self._entries[address]

    def _copier(self, block: Block, count: int) -> Copier:
        address, stability = block.instructions[0].address, FIXED
        if self._memory.will_run(address, len(block.code)):
            stability = CHANGED if address in self._changed else VOLATILE
        return copy_of(block, self.additions, count, stability)

    def _copy(self, block: Block, landing: int = 0) -> int:
        """The copy begins on the landing that leads to it, if there is room after that."""
        copier = self._copier(block, MOST_INSTRUCTIONS)
        return self._place(copier, block.instructions[0].address, landing)

    def fill(self, landing: int) -> Block | None:
        """If this is an empty landing, put a copy or a jump there. Returns the block that it
        stands for, if that had to be decoded."""
        if landing not in self._unfilled:
            return None
        self._unfilled.remove(landing)
        address, block, memory = self.landings[landing], None, self._memory
        if address not in self._entries and memory.allows(address, EXECUTE):
            block = find_block(memory, address, self.additions.modes)
            is_volatile, additions = memory.will_run(address, len(block.code)), self.additions
            is_wanted = is_volatile or (
                additions.wants_copy(block) and not additions.awaited_way(block)
            )
            if is_wanted and self._copy(block, landing) == landing:
                del self.landings[landing]
                return block
        if address in self._entries:
            self._write(landing, JUMP + distance(landing + JUMP_SIZE, self._entries[address]))
            if landing in self._jumps_to:
                self._shortcuts.append((self._jumps_to[landing], self._entries[address]))
        else:
            self._write(landing, jump_through(self._slot(address)))
        return block

    def take_shortcuts(self) -> list[int]:
        """Between runs: point jumps past their landings. Returns an address in each, where
        Unicorn's translation must now be dropped."""
        shortcuts, self._shortcuts = self._shortcuts, []
        for end, destination in shortcuts:
            self._write(end - 4, distance(end, destination))
        return [end - 1 for end, _ in shortcuts]

    # Placing

    def _place(self, copier: Copier, entry_for: int | None = None, landing: int = 0) -> int:
        """Put a copy in memory, on `landing` if it fits there. Returns its address.

        `entry_for` is the address of the block, if jumps to that block are to lead to this copy.
        """
        code = copier.code
        text = code.bytes.copy()
        routines = [(end, self._routine(source)) for end, source in code.calls]
        cells = len(copier.exits) + len(copier.returns)
        size = len(text) + CELL  # with room for a landing at its end
        is_landing_last = self._top == landing + CELL
        if is_landing_last and landing + size <= self._floor - CELL * cells:
            start = landing
        else:
            start = self._make_room(size, cells)
        if entry_for is not None:
            self._entries[entry_for] = start
        for end, routine in routines:  # `mov qword [LINK], return address`, then `jmp routine`
            _fill_in(text, end - JUMP_SIZE, low_half(start + end))
            _fill_in(text, end, distance(start + end, routine))
        for end, address in copier.returns:
            _fill_in(text, end, low_half(self._slot(address, has_room=True)))
        self._link_exits(copier, text, start)
        self._add(start, code, text)
        return start

    def _link_exits(self, copier: Copier, text: bytearray, start: int) -> None:
        """Point each jump out of a copy at its target's copy, or at a new landing."""
        end_of_copy = start + len(text)
        exits, runs_into = copier.exits, copier.runs_into
        if copier.ends_with_branch and runs_into in self._entries:
            # Falling through to a copy elsewhere would take a second jump, so swap the two ways.
            text[-JUMP_SIZE] ^= _OPPOSITE_CONDITION
            *others, (_, taken) = exits
            exits, runs_into = [*others, (len(text), runs_into)], taken
        for end, target in exits:
            destination = self._entries.get(target)
            if destination is None:
                if end == len(text) and copier.ends_with_jump:
                    destination = end_of_copy  # so that the target's copy can follow this one
                else:
                    self._floor -= CELL
                    destination = self._floor
                self._add_landing(destination, target)
                self._jumps_to[destination] = start + end
            _fill_in(text, end, distance(start + end, destination))
        if runs_into is not None:
            self._add_landing(end_of_copy, runs_into)
        self._top = end_of_copy + CELL if end_of_copy in self._unfilled else end_of_copy

    def _add(self, start: int, code: Code, text: bytearray) -> None:
        self._write(start, text)
        self._memory.private.update_constants()
        self._starts.append(start)
        self._copies.append(Copy(start, len(text), code.instructions, code.sites, code.entries))
        for end, (handler, site) in code.traps.items():
            self.traps[start + end] = handler, Place(code.instructions, site, False)
        for offset, end in code.alarms.items():
            self.alarms[start + offset] = start + end

    def _add_landing(self, landing: int, address: int) -> None:
        self.landings[landing] = address
        self._unfilled.add(landing)

    def _routine(self, text: str) -> int:
        if text not in self._routines:
            piece = assemble(_RETURN.sub(f"jmp qword [{LINK}]", text))
            code = piece.code
            self._routines[text] = start = self._make_room(len(code), 0)
            self._top = start + len(code)
            self._write(start, code)
            self._starts.append(start)
            self._copies.append(Copy(start, len(code), (), {}, set(piece.entries)))
        return self._routines[text]

    def _slot(self, value: int, has_room: bool = False) -> int:
        """The address of a new slot that holds this value."""
        if not has_room:
            self._make_room(0, 1)
        self._floor -= CELL
        self._write(self._floor, value.to_bytes(8, "little"))
        return self._floor

    def _make_room(self, size: int, cells: int) -> int:
        """Where code of this size can begin, with room for so many cells on its last page."""
        needed = size + CELL * cells
        if self._top + needed > self._floor:
            self._top = self._page_end
            self._floor = self._page_end = private.round_up(self._top + needed, PAGE)
            self._memory.private.map_code(self._page_end)
        return self._top

    def _write(self, address: int, data: bytes | bytearray) -> None:
        self._area[address - private.CODE : address - private.CODE + len(data)] = data

    # From a copy back to the program

    def place(self, rip: int) -> Place | None:
        """What this address means to the program. None at a landing or outside the copies, where
        the CPU is between two blocks."""
        if not private.CODE <= rip < self._page_end or rip in self.landings:
            return None
        copy = self._copies[bisect_right(self._starts, rip) - 1]
        if not copy.instructions:  # a routine, which is in the middle of its caller's instruction
            caller = self.place(self._memory.private.word(LINK))
            return caller and Place(caller.instructions, caller.site._replace(phase=DURING), False)
        offset = max(offset for offset in copy.sites if offset <= rip - copy.start)
        site = copy.sites[offset]
        return Place(copy.instructions, site, site.is_boundary and offset == rip - copy.start)

    def holds_instruction_at(self, address: int) -> bool:
        """False inside an instruction, a slot or free space, where only a stray jump can lead."""
        if address in self.landings or address in self.traps:
            return True
        index = bisect_right(self._starts, address) - 1
        if index < 0:
            return False
        copy = self._copies[index]
        offset = address - copy.start
        if offset >= copy.size:
            return False
        if offset == 0 or offset in copy.sites:
            return True
        if offset not in copy.entries:
            code = bytes(self._area[copy.start - private.CODE :][: copy.size])
            copy.entries.update(each.address for each in decode_all(0, code))
        return offset in copy.entries


def _fill_in(text: bytearray, end: int, field: bytes) -> None:
    """Set the last bytes of the instruction that ends at this offset."""
    text[end - len(field) : end] = field
