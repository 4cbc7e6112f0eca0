"""Instructions that Unicorn runs where a real CPU would fault, or that it gets wrong.

Each block is looked at once, when it is translated. Capstone is loaded only if its bytes might
hold such an instruction.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from harness.machine.engine import REG_GENERAL
from harness.machine.faults import (
    GENERAL_PROTECTION,
    INVALID_OPCODE,
    MISALIGNED,
    UNSUPPORTED,
    Fault,
)
from harness.machine.registers import NAMES

if TYPE_CHECKING:
    from harness.machine.cpu import Machine, Probe
    from harness.machine.decode import Instruction

_SUSPECT = re.compile(
    rb"\xc5.."  # two-byte VEX
    rb"|\xc4[\x01-\x03!-#A-Ca-c\x81-\x83\xa1-\xa3\xc1-\xc3\xe1-\xe3].."  # three-byte VEX
    rb"|\x0f(?:[\x12-\x16\x28-\x2b\x51-\x7f\xc2\xc6\xd0-\xfe][\x00-\xbf]"  # SSE on memory
    rb"|[\x38\x3a].[\x00-\xbf]|[\x34\xc7]"  # the same; sysenter; rdrand
    rb"|\xae[\x10-\x17\x50-\x57\x90-\x97])",  # ldmxcsr
    re.DOTALL,
)
_MXCSR_RESERVED = 0xFFFF_0000
_MULTIPLE_OF_16 = re.compile(r"-?0x[0-9a-f]*0")
#: Made to fault as well. The kernel supplies the random numbers, so that they can be recorded,
#: and works out the three that Unicorn gets wrong.
_TRAPPED = ("rdrand", "rdseed", "sysenter", "bzhi", "blsi", "pdep")


class Guards:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._guarded: set[tuple[int, bytes]] = set()

    def inspect(self, address: int, size: int) -> None:
        code = self._machine.memory.peek(address, size + 14)  # A bad instruction ends it early.
        suspect = _SUSPECT.search(code)
        if suspect is None or suspect.start() >= size:
            return
        from harness.machine.decode import decode_block

        block = decode_block(address, code, size)
        doubtful = _may_be_misaligned(block)
        for instruction in block:
            key = (instruction.address, instruction.code)
            if key in self._guarded:
                continue
            probe: Probe
            if instruction.is_avx:
                probe = partial(self._refuse, instruction, INVALID_OPCODE, UNSUPPORTED)
            elif instruction.mnemonic in _TRAPPED:
                probe = partial(self._refuse, instruction, GENERAL_PROTECTION, "")
            elif instruction.mnemonic == "ldmxcsr":
                probe = partial(self._check_reserved_bits, instruction)
            elif instruction in doubtful:
                probe = self._alignment_probe(instruction)
            else:
                continue
            self._guarded.add(key)
            self._machine.add_probe(instruction.address, probe)

    def _alignment_probe(self, instruction: Instruction) -> Probe:
        """A C library runs these by the million, so it reads only the registers that it needs."""
        machine, operand = self._machine, instruction.addresses[0]
        values = memoryview(bytearray(24)).cast("Q")
        terms = [
            (REG_GENERAL[r], n)
            for r, n in ((operand.base, 1), (operand.scaled, operand.scale))
            if r is not None
        ]
        terms += [(operand.segment, 1)] if operand.segment else []
        read, _ = machine.engine.batch([register for register, _ in terms], values)
        first, second, third = [*(factor for _, factor in terms), 0, 0, 0][:3]
        offset = operand.displacement

        def probe(rip: int) -> None:
            read()
            if (offset + first * values[0] + second * values[1] + third * values[2]) & 15:
                machine.refresh()
                address = instruction.operand_address(machine)
                self._refuse(instruction, GENERAL_PROTECTION, MISALIGNED, rip, address)

        return probe

    def _check_reserved_bits(self, instruction: Instruction, rip: int) -> None:
        """The upper half of MXCSR must be zero."""
        machine = self._machine
        machine.refresh()
        value = machine.memory.peek(instruction.operand_address(machine), 4)
        if int.from_bytes(value, "little") & _MXCSR_RESERVED:
            self._refuse(instruction, GENERAL_PROTECTION, "", rip)

    def _refuse(
        self, instruction: Instruction, vector: int, guard: str, rip: int, address: int = 0
    ) -> None:
        if self._machine.memory.peek(rip, instruction.size) == instruction.code:  # not rewritten
            self._machine.halt(Fault(vector, rip, address, guard))


def _may_be_misaligned(block: Sequence[Instruction]) -> set[Instruction]:
    """Those that need an aligned operand, less those whose block has already shown it to be."""
    doubtful: set[Instruction] = set()
    needing = [instruction for instruction in block if instruction.needs_alignment]
    aligned: set[tuple[int | None, ...]] = {(None, None, 1, 0, None)}  # fixed addresses
    for instruction in block[: block.index(needing[-1]) + 1] if needing else ():
        if instruction in needing:
            base, scaled, scale, displacement, segment, _ = instruction.addresses[0]
            if (form := (base, scaled, scale, displacement & 15, segment)) not in aligned:
                doubtful.add(instruction)
                aligned.add(form)
        mnemonic, operands = instruction.mnemonic, instruction.operands
        by_sixteens = mnemonic in ("add", "sub", "and") and _MULTIPLE_OF_16.fullmatch(operands[1])
        if not by_sixteens or mnemonic == "and":
            aligned = {form for form in aligned if instruction.written.isdisjoint(form[:2])}
        if by_sixteens and mnemonic == "and" and operands[0] in NAMES:
            aligned.add((NAMES.index(operands[0]), None, 1, 0, None))
    return doubtful
