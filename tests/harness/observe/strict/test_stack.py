"""Which bytes of the stack count as written, against a model that marks each by itself."""

import random

import pytest

import harness
from tests.support.programs import source

ROUTINES = 24
HEAD = """
    helper: push rbx
        push rbp
        pop rbp
        pop rbx
        ret
"""


class Model:
    """Writes a random routine. Addresses are in quadwords from its return address."""

    def __init__(self, rng):
        self.lines, self.rsp, self.written = ["lea rdx, [rsp]"], 0, set()
        self._rng = rng
        for number in range(12):
            rng.choice([self.push, self.move, self.store, self.store, self.call])()
            if rng.random() < 0.3:  # The block ends here.
                self.lines.append(f"jmp .on{number}\n.on{number}:")

    def push(self):
        self.rsp -= 1
        self.written.add(self.rsp)
        self.lines.append("push rax")

    def move(self):
        old, self.rsp = self.rsp, min(0, self.rsp + self._rng.choice([-20, -3, 1, 1, 2, 20]))
        ways = [f"add rsp, {8 * (self.rsp - old)}", f"lea rsp, [rdx + {8 * self.rsp}]"]
        self.lines.append("pop rcx" if self.rsp == old + 1 else self._rng.choice(ways))

    def store(self):
        address = self._rng.randrange(self.rsp - 16, min(self.rsp + 4, 0))
        self.written.add(address)
        ways = [f"rsp + {8 * (address - self.rsp)}", f"rdx + {8 * address}"]
        self.lines.append(f"mov [{self._rng.choice(ways)}], rax")

    def call(self):
        self.written = {address for address in self.written if address >= self.rsp}
        self.lines.append("call helper")


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.exhaustive) for n in range(1, 30))]
)
def test_only_what_was_written_since_the_last_call_can_be_read(tmp_path, seed):
    rng = random.Random(seed)
    models, text = [Model(rng) for _ in range(ROUTINES)], HEAD
    for number, model in enumerate(models):
        ending = "mov rax, [rdx + rdi * 8]\nmov rsp, rdx\nret"
        text += "\n".join([f"routine{number}:", *model.lines, ending, ""])
    program = harness.load(source(tmp_path, text), strict=True)

    def can_read(number, address):
        try:
            return program.call(f"routine{number}", address) is not None
        except harness.UnwrittenStackRead:
            return False

    for number, model in enumerate(models):
        # All that the routine could have written, if it is near; the rest by chance.
        addresses = {*range(model.rsp - 4, min(model.rsp + 2, 0)), *model.written}
        addresses.update(rng.sample(range(model.rsp - 40, 0), 12))
        assert {each for each in addresses if can_read(number, each)} == model.written, model.lines
