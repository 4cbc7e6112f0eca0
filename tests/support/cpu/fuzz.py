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
from tests.support.cpu.state import CODE, DATA, FS_BASE, GS_BASE, INT3, PAGE, Case

_SLOT = 64
_PREFIXES = bytes.fromhex("66 f2 f3 f0 67 2e 64 65 40 44 45 48 4c 4f")
_ESCAPES = [bytes.fromhex(text) for text in ("", "0f", "0f", "0f38", "0f3a", "c5", "c4e2", "c463")]
_ESCAPES += [bytes([x87]) for x87 in (0xD9, 0xDB, 0xDF)]
_MOST_INSTRUCTIONS = 200
#: AMD's CPUs allow `lock` on `verw` and on moves of control registers, and `vpermq` with W0.
_VALID_ON_AMD = re.compile(rb"\x0f[\x00\x20\x22]|\xc4..[\x00\x01]", re.DOTALL)
#: Forms that need particular values to be comparable, which random bytes do not give them.
_NOT_FROM_BYTES = re.compile(
    r"^(POPF|ENTER|SHA|BT.?_RM.._R|SH[LR]D_RM16|F?XSAVE|F?XRSTOR)"
    r"|SREG|_[FG]S$|_M16\d\d|_RDI_|GATHER|LDMXCSR|FYL2XP1|F2XM1"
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
    # One runs free, one counted, and one counted with code that can be written to.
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
            if not _VALID_ON_AMD.search(code):
                yield [Case("INVALID", code + INT3, instruction, None, state)]
            continue
        decoded = next(decode_all(address, code))
        if all(_is_comparable(_address(used.operand, state)) for used in decoded.accesses):
            operand = _address(decoded.memory, state) if decoded.memory else None
            yield [Case(form.name, code + INT3, instruction, operand, state)]


def _address(operand, state):
    return operand.address(state.registers, {"": 0, "fs": FS_BASE, "gs": GS_BASE}[operand.segment])


def _is_comparable(address):
    """Whether it is clear of the memory that only the native runner has, and is not wild."""
    return address < CODE - PAGE or abs(address - DATA) < 2 * PAGE


if __name__ == "__main__":
    run(int(sys.argv[1]), int(sys.argv[2]))
