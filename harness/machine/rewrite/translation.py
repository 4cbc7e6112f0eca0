"""Inspects each block just before Unicorn translates it, and diverts Unicorn to its copy.

Unicorn is told that no memory is executable, so it asks a hook before it reads any code. If the
block needs a copy, the hook puts a jump to that over the block's first bytes. Once Unicorn has
translated the jump, the bytes are put back. The translation stays, and the program sees its own
code unchanged.
"""

from __future__ import annotations

from ctypes import c_uint64
from typing import TYPE_CHECKING, Any

from harness.binary.elf import EXECUTE, PAGE, WRITE
from harness.machine import engine as uc
from harness.machine import private
from harness.machine.instruction import Instruction
from harness.machine.internals import FetchHook
from harness.machine.memory import Memory
from harness.machine.paging import CHUNK, pieces
from harness.machine.rewrite.additions import Additions
from harness.machine.rewrite.blocks import Block, find_block
from harness.machine.rewrite.jumps import JUMP, JUMP_SIZE, JUMP_THROUGH_SIZE, distance, jump_through
from harness.machine.rewrite.tripwires import Tripwires

if TYPE_CHECKING:
    from harness.machine.rewrite.copies import Copies

_INT3, _UD2 = b"\xcc", b"\x0f\x0b"

# On Windows, Unicorn crashes when its buffer of translated code is full. So the buffer is emptied
# before that can happen, going by these generous estimates of what a translation takes.
_BYTES_FOR_BLOCK, _BYTES_FOR_INSTRUCTION = 512, 256
_MOST_BYTES = uc.CODE_BUFFER_BYTES * 3 // 4


class Translator:
    """The hooks on one engine's translation, and the copies that they lead to."""

    def __init__(self, engine: uc.Engine, memory: Memory, additions: Additions) -> None:
        self._engine, self._memory = engine, memory
        self.additions = additions  # After a change, call `make_stale`.
        self.copies: Copies | None = None  # made when the first block needs one
        #: Whether all translations and copies must be dropped before the program goes on.
        self.is_stale = True
        #: Every block that has been about to run, by its address.
        self.blocks: dict[int, tuple[Instruction, ...]] = {}
        #: Blocks with no room for a jump get an `int3`. This gives the slot of each one's copy.
        self.detours: dict[int, int] = {}
        self.tripwires = Tripwires(memory)
        self._hooks: dict[tuple[int, int], FetchHook] = {}  # by range of physical addresses
        self._by_number: list[FetchHook] = []  # Unicorn passes a hook its index here.
        self._silenced: FetchHook | None = None  # the hook of the block that is being translated
        self._covered: tuple[int, bytes] | None = None  # the address and bytes under its jump
        self._translated_bytes = 0
        self._callback = uc.FetchCallback(self._on_fetch)
        engine.hook(uc.HOOK_EDGE_GENERATED, uc.TranslationHook(self._on_translated))
        memory.code_listeners.append(self.make_stale)

    def make_stale(self) -> None:
        self.is_stale = True

    def start_afresh(self) -> None:
        """Between runs: drop all translations and copies."""
        self.finish()
        self.copies, self._translated_bytes = None, 0
        self.detours.clear()
        self.tripwires.laid.clear()
        self._hook_executable_memory()
        self._engine.control(uc.CTL_TB_FLUSH)
        self.is_stale = False

    def shorten_jumps(self) -> None:
        """Between runs: make jumps skip their landings. Unicorn must then translate them again,
        so this pays only in a long run."""
        for address in self.copies.take_shortcuts() if self.copies else ():
            self._drop_translation(address)

    def copy_changed_block(self, address: int) -> None:
        """Between runs: the volatile block at this address no longer has the bytes of its copy."""
        if overwritten := self.need_copies().copy_changed_block(address):
            self._drop_translation(overwritten)

    def _drop_translation(self, address: int) -> None:
        self._engine.control(uc.CTL_TB_REMOVE_CACHE, c_uint64(address), c_uint64(address + 1))

    def resolve_page_fault(self, address: int) -> bool:
        """Deal with a fault that `writable_code.py` caused. Returns False for any other."""
        page, writable_code = address - address % PAGE, self._memory.writable_code
        if writable_code.note_write([page]):
            self.make_stale()
            return True
        is_writable_code = self._memory.allows(page, WRITE) and self._memory.allows(page, EXECUTE)
        if is_writable_code and page not in writable_code.executable:
            writable_code.make_executable(page)
            self._hook_executable_memory()
            return True
        return False

    def _hook_executable_memory(self) -> None:
        """Hook no other memory, since Unicorn takes a slow path for each store to hooked memory."""
        copies = self._memory.paging.chunk(private.CODE).physical
        wanted = {(copies, copies + private.CODE_END - private.CODE)}
        fixed = [range(region.start, region.end) for region in self._memory.fixed_code]
        for span in (*fixed, *self._memory.writable_code.spans.values()):
            for address, offset, size in pieces(span.start, span.stop):
                start = self._memory.paging.chunk(address).physical + offset
                wanted.add((start, start + size))
        for unwanted in self._hooks.keys() - wanted:
            self._hooks.pop(unwanted).remove()
        for start, end in wanted - self._hooks.keys():
            hook = FetchHook(self._engine, self._callback, start, end, len(self._by_number))
            self._hooks[start, end] = hook
            self._by_number.append(hook)

    @property
    def is_translating(self) -> bool:
        return self._silenced is not None

    def need_copies(self) -> Copies:
        """The copies. Their module is imported only now, as many programs need none."""
        if self.copies is None:
            from harness.machine.rewrite.copies import Copies

            self.copies = Copies(self._memory, self.additions)
        return self.copies

    def _on_fetch(
        self, _engine: int, _kind: int, physical: int, _size: int, _value: int, number: int
    ) -> bool:
        if self._silenced is None:  # This is the block's first byte.
            self._silenced = self._by_number[number]
            self._silenced.silence()
            address = self._memory.paging.virtual[physical // CHUNK] + physical % CHUNK
            if address in self.tripwires.laid:
                destination = self.tripwires.trip(address)
                self._cover(address, JUMP + distance(address + JUMP_SIZE, destination))
                return True
            if address >= private.CODE:
                block = self._on_copy(address)
            else:
                block = self._on_original(address)
            if block:
                self.blocks[block.instructions[0].address] = block.instructions
                if self.additions.instruments and self.tripwires.is_in_the_way_of(block):
                    self.is_stale = True
                    self._engine.stop()
        return True

    def _on_copy(self, address: int) -> Block | None:
        """Unicorn has come to a copy or a landing. Returns the block, if one was decoded now."""
        if self.copies is None or not self.copies.holds_instruction_at(address):
            self._cover(address, _UD2)  # a stray jump of the program's
            return None
        return self.copies.fill(address)

    def _on_original(self, address: int) -> Block:
        """Unicorn has come to the program's own code."""
        memory = self._memory
        block = find_block(memory, address, self.additions.modes)
        is_volatile = memory.will_run(address, len(block.code))
        if is_volatile or (self.additions.wants_copy(block) and not self._lay_tripwire(block)):
            slot = self.need_copies().slot_for(address, block)
            if memory.reach(address, JUMP_THROUGH_SIZE, EXECUTE) == JUMP_THROUGH_SIZE:
                self._cover(address, jump_through(slot))
            else:
                self.detours[address] = slot
                self._cover(address, _INT3)
        return block

    def _lay_tripwire(self, block: Block) -> bool:
        """In place of a copy, if that will do."""
        way, jump = self.additions.awaited_way(block), block.instructions[-1]
        bent_jump = self.tripwires.lay(jump, way) if way else None
        if bent_jump:
            self._cover(jump.address, bent_jump)
        return bent_jump is not None

    def _cover(self, address: int, code: bytes) -> None:
        """Put other code at an address, until `finish`."""
        self._covered = address, self._memory.raw_read(address, len(code))
        self._memory.raw_write(address, code)

    def _on_translated(self, _engine: int, block: Any, _previous: int, _word: int) -> None:
        self.finish()
        self._translated_bytes += _BYTES_FOR_BLOCK + _BYTES_FOR_INSTRUCTION * block[0].count
        if self._translated_bytes > _MOST_BYTES or (self.copies and self.copies.is_nearly_full):
            self.is_stale = True
            self._engine.stop()

    def finish(self) -> None:
        """Undo what was done for the last translation, whether or not that came to its end."""
        if self._covered:
            self._memory.raw_write(*self._covered)
            self._covered = None
        if self._memory.writable_code.being_translated:
            self._memory.writable_code.protect()
        if self._silenced:
            self._silenced.listen()
            self._silenced = None
