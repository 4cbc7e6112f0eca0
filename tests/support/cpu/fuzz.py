"""Run random bytes as code. `python -m tests.support.cpu.fuzz SEED COUNT` must end with status 0.

It prints each piece of code before it runs it, so the last line names one that ends the process.
"""

import random
import re
import sys

from iced_x86 import Decoder, FlowControl

from harness.binary.elf import EXECUTE, READ, WRITE
from harness.machine.cpu import FAULT, PAUSE, SYSCALL
from harness.machine.instruction import MAX_LENGTH, decode_all
from tests.support.cpu import cases, emulated, values
from tests.support.cpu.forms import all_forms, encode
from tests.support.cpu.state import CODE, DATA, INT3, PAGE, Case

_SLOT = 64
_PREFIXES = bytes.fromhex("66 f2 f3 f0 67 2e 64 65 40 44 45 48 4c 4f")
_ESCAPES = [bytes.fromhex(text) for text in ("", "0f", "0f", "0f38", "0f3a", "c5", "c4e2", "c463")]
_ESCAPES += [bytes([x87]) for x87 in (0xD9, 0xDB, 0xDF)]
_MOST_INSTRUCTIONS = 200
_MOVES_CONTROL_REGISTER = re.compile(rb"\x0f[\x20\x22]")  # AMD's CPUs allow `lock` there.
_NOT_FROM_BYTES = re.compile(
    r"^(POPF|ENTER|SHA|BT.?_RM.._R|SH[LR]D_RM16|XSAVE|XRSTOR)|SREG|_[FG]S$|_M16\d\d|_RDI_|GATHER"
)


def random_instruction(rng, offered):
    """Bytes that are likelier than plain random ones to reach the corners of the decoder."""
    kind = rng.random()
    if kind < 0.2:
        return rng.randbytes(rng.randrange(1, 9))
    if kind < 0.6:
        prefixes = bytes(rng.choices(_PREFIXES, k=rng.choice((0, 0, 1, 1, 2, 3, 13))))
        return prefixes + rng.choice(_ESCAPES) + rng.randbytes(rng.randrange(1, 7))
    encoding = encode(rng, rng.choice(offered), rng.choice(("registers", "memory")), CODE)
    code = bytearray(encoding.code if encoding else b"\x90")
    if rng.random() < 0.6:
        code[rng.randrange(len(code))] ^= 1 << rng.randrange(8)
    return bytes(code)


def run(seed, count):
    rng, pools = random.Random(seed), values.Pools(seed)
    offered = [form for form in all_forms() if form.offered]
    pieces = [
        b"".join(random_instruction(rng, offered) for _ in range(12))[:_SLOT].ljust(_SLOT, b"\xcc")
        for _ in range(count)
    ]
    code = {CODE + number * _SLOT: piece for number, piece in enumerate(pieces)}
    machines = [emulated.machine_with(code, READ | EXECUTE | extra) for extra in (0, 0, WRITE)]
    for machine in machines[1:]:
        machine.count_instructions(True)
    for number, piece in enumerate(pieces):
        print(number, piece.hex(), flush=True)
        start = CODE + number * _SLOT
        state, _ = cases.random_state(rng, pools, rng.choice(offered), start)
        for index in rng.sample(range(16), 10):
            pointer = rng.choice((DATA + 2048, DATA + 2048, DATA + PAGE - 8, start + 32))
            state = state.with_register(index, pointer)
        machine = machines[number % len(machines)]
        emulated.load(machine, state)
        rip = start
        while rip < start + _SLOT:  # Go on past each fault, and past each jump back or away.
            machine.set("rip", rip)
            stop, reached = machine.run(_MOST_INSTRUCTIONS), machine.get("rip")
            rip = (reached if rip < reached < start + _SLOT else rip) + 1
            assert stop in (FAULT, PAUSE, SYSCALL)


def decoded_cases(seed, count):
    """Cases from random bytes: encodings that no assembler makes, and some that are invalid.
    Those that need particular values, or on which real CPUs disagree, are left out."""
    rng, pools = random.Random(seed), values.Pools(seed)
    forms = {form.code: form for form in cases.compared_forms()}
    offered = list(forms.values())
    for number in range(count):
        address = CODE + number * _SLOT
        code = random_instruction(rng, offered) + rng.randbytes(15)
        instruction = Decoder(64, code, ip=address).decode()
        form = rng.choice(offered) if instruction.is_invalid else forms.get(instruction.code)
        if form is None or instruction.len == MAX_LENGTH or _NOT_FROM_BYTES.search(form.name):
            continue
        if not instruction.is_invalid:
            if instruction.flow_control != FlowControl.NEXT or form.info.must_be_cpl0:
                continue
            code = code[: instruction.len]
        state, _ = cases.random_state(rng, pools, form, address)
        for index in rng.sample(range(16), 12):
            state = state.with_register(index, rng.choice((DATA + 2048, DATA + 1024, 0, 16)))
        if instruction.is_invalid:
            if not _MOVES_CONTROL_REGISTER.search(code):
                yield [Case("INVALID", code + INT3, instruction, None, state)]
        elif _stays_low(address, code, state):
            yield [Case(form.name, code + INT3, instruction, None, state)]


def _stays_low(address, code, state):
    """Whether it keeps clear of memory that only the native runner has, and of wild addresses."""
    for operand, _, _ in next(decode_all(address, code)).accesses:
        place = operand.address(state.registers)
        if place >= CODE - 4 * PAGE and abs(place - DATA) > 2 * PAGE:
            return False
    return True


if __name__ == "__main__":
    run(int(sys.argv[1]), int(sys.argv[2]))
