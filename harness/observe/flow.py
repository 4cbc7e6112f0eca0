"""Follows a run block by block, and keeps the true call stack. The base of the profiler, the call
tree and strict mode."""

from __future__ import annotations

from collections import deque
from typing import Any

from harness.binary.elf import WRITE
from harness.linux.process import Process
from harness.machine.decode import MAX_LENGTH, Instruction, decode_block
from harness.machine.observers import Observer
from harness.machine.registers import RIP, RSP
from harness.observe import handlers

CALL, RETURN, JUMP, DIVERTED = "call", "ret", "jmp", "diverted"
LEAP = "leap"  # a jump through a register or memory, which may be a longjmp
RECENT_BLOCKS = 64


class Block:
    __slots__ = ("begins_routine", "ending", "instructions", "length", "runs")

    def __init__(self, instructions: tuple[Instruction, ...], begins_routine: bool = False) -> None:
        self.instructions = instructions
        self.length = len(instructions)
        self.begins_routine = begins_routine
        last = instructions[-1].mnemonic if instructions else ""
        self.ending = last if last in (CALL, RETURN) else JUMP if last[:1] == "j" else ""
        if last == "jmp" and instructions[-1].target is None:
            self.ending = LEAP
        self.runs = 0


class Activation:
    """One call that has not returned. `kind` is CALL, JUMP for a tail call, or DIVERTED for a
    signal handler or a call from Python."""

    __slots__ = ("entry", "kind", "registers", "site", "slot", "started")

    def __init__(self, kind: str, site: Instruction | None, registers: list[int], started: int):
        self.kind = kind
        self.site = site
        self.registers = registers
        self.entry = registers[RIP]
        self.slot = registers[RSP]  # where its return address is
        self.started = started


class Flow:
    def __init__(self, process: Process) -> None:
        self.process = process
        self.image, self.machine = process.image, process.machine
        self.stack: list[Activation] = []
        self.executed = 0
        self.blocks: list[Block] = []  # every one, with how often it ran
        self.recent: deque[Block] = deque([Block(())], RECENT_BLOCKS)
        self.observer = Observer(self.machine)
        self._current: dict[int, Block] = {}
        self._known: dict[tuple[Instruction, ...], Block] = {}
        self._ending = ""
        self._rewrites = False  # whether any code that has run could be written to
        self._resumes_at = (0, 0)  # rip and rsp

    def listeners(self) -> list[tuple[list[Any], Any]]:
        return [
            (self.machine.translation_listeners, self._on_translation),
            (self.machine.stop_listeners, self._on_stop),
        ]

    def attach(self) -> None:
        self.observer.blocks(self._on_block)
        for listeners, listener in self.listeners():
            listeners.append(listener)

    def detach(self) -> None:
        self.observer.close()
        for listeners, listener in self.listeners():
            listeners.remove(listener)

    def begin_call(self) -> None:
        """The next block is the start of a routine that Python has called."""
        self.stack.clear()
        self.recent.clear()
        self.recent.append(Block(()))
        self._ending = ""
        self._push(DIVERTED, None)

    def entered(self, activation: Activation) -> None:
        """For subclasses. The machine's registers are current, here and in the next three."""

    def left(self, activation: Activation) -> None:
        pass

    def abandoned(self, activation: Activation) -> None:
        """It will never return, as after a longjmp."""

    def strayed(self, ret: Instruction) -> None:
        """A `ret` took its address from where no call had put one."""

    def _block(self, instructions: tuple[Instruction, ...]) -> Block:
        if instructions not in self._known:
            symbol = self.image.symbols.around(instructions[0].address) if instructions else None
            begins = bool(symbol and symbol.declared and symbol.address == instructions[0].address)
            self._known[instructions] = Block(instructions, begins)
            self.blocks.append(self._known[instructions])
        return self._known[instructions]

    def _on_translation(self, address: int, size: int) -> None:
        region = self.machine.memory.region(address)
        self._rewrites |= bool(region and region.access & WRITE)
        self._current[address] = self._decoded(address, size)

    def _decoded(self, address: int, size: int) -> Block:
        code = self.machine.memory.peek(address, size + MAX_LENGTH)
        return self._block(decode_block(address, code, size))

    def _rewritable(self, address: int, size: int) -> Block:
        """At a write to the running block, Unicorn drops that, and runs the writer again alone."""
        block, before = self._decoded(address, size), self.recent[-1].instructions
        if block.length == 1 and not block.ending and self._ending != DIVERTED:
            (alone,) = block.instructions
            if not alone.repeats and alone.addresses and any(address == i.address for i in before):
                self._cut_short(address)
                self._ending = ""
        return block

    def _cut_short(self, rip: int) -> None:
        block = self.recent.pop()
        done = self._block(tuple(each for each in block.instructions if each.address < rip))
        block.runs, self.executed = block.runs - 1, self.executed - block.length + done.length
        done.runs += 1
        self.recent.append(done)

    def _on_block(self, _engine: int, address: int, size: int, _word: int) -> None:
        block = self._decoded(address, size)
        if self._ending and (self._ending != JUMP or block.begins_routine):
            self.machine.refresh()
            self.machine.registers[RIP] = address
            self._arrive(block.begins_routine)
        self._ending = block.ending
        self.executed += block.length
        block.runs += 1
        self.recent.append(block)

    def _on_stop(self, unfinished: bool) -> None:
        rip = self.machine.registers[RIP]
        if unfinished:
            self._cut_short(rip)
        elif self._ending in (CALL, RETURN):  # to where there is no code
            self._arrive()
        self._ending, self._resumes_at = DIVERTED, (rip, self.machine.registers[RSP])

    def _arrive(self, begins_routine: bool = False) -> None:
        registers, stack, ending = self.machine.registers, self.stack, self._ending
        self._ending = ""
        if ending == DIVERTED:
            if (registers[RIP], registers[RSP]) != self._resumes_at:
                self._enter_handler()
            return
        last = self.recent[-1].instructions[-1]
        if ending == CALL:
            self._push(CALL, last)
        elif ending == RETURN:
            self._return(last)
        else:
            while ending == LEAP and stack and 0 < stack[-1].slot < registers[RSP]:
                self.abandoned(stack.pop())
            if begins_routine and all(each.entry != registers[RIP] for each in self._sharing()):
                self._push(JUMP, last)

    def _enter_handler(self) -> None:
        """A handler that is entered, rather than returned to, has a frame and no activation."""
        registers = self.machine.registers
        is_new = not self.stack or self.stack[-1].slot != registers[RSP]
        if is_new and handlers.entering(self.machine.memory, registers):
            self._push(DIVERTED, None)

    def _return(self, ret: Instruction) -> None:
        stack = self.stack
        slot = self.machine.registers[RSP] - 8 - (int(ret.operands[0], 0) if ret.operands else 0)
        if not any(each.slot == slot for each in reversed(stack)):
            self.strayed(ret)
            return
        while stack[-1].slot != slot:
            self.abandoned(stack.pop())
        while stack[-1].kind == JUMP and len(stack) > 1:
            self.left(stack.pop())
        self.left(stack.pop())

    def _sharing(self) -> list[Activation]:
        """The routine that was last called, and those that it has jumped to."""
        shared = []
        for activation in reversed(self.stack):
            shared.append(activation)
            if activation.kind != JUMP:
                break
        return shared

    def _push(self, kind: str, site: Instruction | None) -> None:
        activation = Activation(kind, site, self.machine.registers.tolist(), self.executed)
        if kind == JUMP:
            activation.slot = self.stack[-1].slot if self.stack else 0
        self.stack.append(activation)
        self.entered(activation)
