"""Instructions that Unicorn runs where a real CPU would fault, or that it gets wrong.

Each block is looked at once, when it is translated. Capstone is loaded only if its bytes might
hold such an instruction.
"""

from __future__ import annotations

import re
from functools import partial
from typing import TYPE_CHECKING

from harness.machine.faults import (
    GENERAL_PROTECTION,
    INVALID_OPCODE,
    MISALIGNED,
    UNSUPPORTED,
    Fault,
)

if TYPE_CHECKING:
    from harness.machine.cpu import Machine
    from harness.machine.decode import Instruction

_SUSPECT = re.compile(
    rb"\xc5.."  # two-byte VEX
    rb"|\xc4[\x01-\x03!-#A-Ca-c\x81-\x83\xa1-\xa3\xc1-\xc3\xe1-\xe3].."  # three-byte VEX
    rb"|\x0f(?:[\x12-\x16\x28-\x2b\x51-\x7f\xc2\xc6\xd0-\xfe][\x00-\xbf]"  # SSE on memory
    rb"|[\x38\x3a].[\x00-\xbf]|[\x34\xc7])",  # the same; sysenter; rdrand
    re.DOTALL,
)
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

        for instruction in decode_block(address, code, size):
            key = (instruction.address, instruction.code)
            if key in self._guarded:
                continue
            if instruction.is_avx:
                probe = partial(self._refuse, instruction, INVALID_OPCODE, UNSUPPORTED)
            elif instruction.mnemonic in _TRAPPED:
                probe = partial(self._refuse, instruction, GENERAL_PROTECTION, "")
            elif instruction.needs_alignment:
                probe = partial(self._check_alignment, instruction)
            else:
                continue
            self._guarded.add(key)
            self._machine.add_probe(instruction.address, probe)

    def _check_alignment(self, instruction: Instruction, rip: int) -> None:
        self._machine.refresh()
        address = instruction.operand_address(self._machine)
        if address & 15:
            self._refuse(instruction, GENERAL_PROTECTION, MISALIGNED, rip, address)

    def _refuse(
        self, instruction: Instruction, vector: int, guard: str, rip: int, address: int = 0
    ) -> None:
        if self._machine.memory.peek(rip, instruction.size) == instruction.code:  # not rewritten
            self._machine.halt(Fault(vector, rip, address, guard))
