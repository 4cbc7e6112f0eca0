"""A program runs alike with strict mode and without, and a debugger can move about under it."""

import random

import pytest

from harness import UnwrittenStackRead, VariableOverrun
from harness.console.base import STDOUT
from harness.console.virtual import VirtualConsole
from harness.linux.process import Process
from harness.linux.settings import Settings
from harness.observe.strict.strict import Strict
from harness.programs import open_image
from harness.running.observer import Stop
from harness.running.run import Run
from tests.support.programs import EXIT, source

REGISTERS = ("rax", "rcx", "rdx", "rsi", "rdi", "r8", "r11")
#: Its handlers add every register that they interrupt, and the flags, to a sum that it prints.
FRAME = """
default rel
global _start
section .data
action: dq on_signal, 0x04000004, restore, 0
timer:  dq 0, 2, 0, 2
sum:    dq 0
cells:  times 32 dq 3
section .text
_start:
    %rep 3
    mov eax, 13
    %assign which which + 1
    mov edi, (0x0e0b08 >> 8 * (which - 1)) & 255
    lea rsi, [action]
    xor edx, edx
    mov r10d, 8
    syscall
    %endrep
    mov eax, 38
    xor edi, edi
    lea rsi, [timer]
    syscall
    mov ecx, 1
    mov r11d, 2
    mov ebp, 10
.again:
    call routine0
    dec ebp
    jnz .again
    mov eax, 1
    mov edi, 1
    lea rsi, [sum]
    mov edx, 8 + 32 * 8
    syscall
    {exit}
on_signal:
    mov ecx, 18
.add:
    mov rax, [rdx + 32 + rcx * 8]
    rol qword [sum], 7
    add [sum], rax
    loop .add
    cmp edi, 14
    je .done
    add qword [rdx + 168], 3        ; Skip the instruction that faulted.
.done:
    ret
restore:
    mov eax, 15
    syscall
{routines}
"""


def line(rng, depth):
    a, b = rng.sample(REGISTERS, 2)
    cell = 8 * rng.randrange(30)
    return rng.choice(
        [
            f"{rng.choice(('add', 'adc', 'sub', 'sbb', 'xor', 'xchg', 'cmovc', 'imul'))} {a}, {b}",
            f"lea {a}, [cells]\nadc [{a} + {cell}], {b}",
            f"lea {a}, [cells]\nmov {b}, {a}\nsbb {a}, [{b} + {cell}]",
            f"push {a}\npushfq\npop {a}\npop {b}",
            f"movq xmm1, {a}\nvpaddq ymm2, ymm2, ymm1\n"
            f"vmovdqu [rsp - 40], ymm2\nmov {b}, [rsp - 40]",
            "lea rsi, [cells]\nlea rdi, [cells + 99]\nmov ecx, 9\nrep movsb",
            f"jc $ + 5\ninc {a}",
            "mov r9d, 0\nmov al, [r9]",
            "mov r9d, 0\ndiv r9",
            f"call routine{depth + 1}" if depth < 3 else "stc",
        ]
    )


def outcome(image, strict, rng):
    console = VirtualConsole()
    run = Run(Process(image, console, Settings()))
    run.machine.count_instructions(True)
    if strict:
        run.attach(Strict(run))
    while run.running:  # Pauses at odd places cut blocks in two.
        run.advance(rng.randrange(1, 3000))
        run.serve()
    state = run.machine.registers.tolist(), run.machine.floating.save()
    return run.process.system.status, bytes(console.written[STDOUT]), state, run.machine.count


@pytest.mark.parametrize(
    "seed", [*range(2), *(pytest.param(n, marks=pytest.mark.exhaustive) for n in range(2, 60))]
)
def test_output_state_and_count_are_the_same(tmp_path, seed):
    rng = random.Random(seed)
    bodies = ["\n".join(line(rng, depth) for _ in range(20)) for depth in range(4)]
    routines = "\n".join(f"routine{n}:\n{body}\nret" for n, body in enumerate(bodies))
    text = "%assign which 0\n" + FRAME.format(exit=EXIT, routines=routines)
    image = open_image(source(tmp_path, text))
    plain = outcome(image, False, random.Random(0))
    assert plain[0] == 0 and plain[1][:8] != bytes(8)
    assert outcome(image, True, random.Random(1)) == plain


def test_a_finding_is_a_stop_that_one_can_go_back_from_and_past(tmp_path):
    text = f"""
        global _start
        _start: mov ecx, 30_000
        .again: call fill
        loop .again
        lea rsi, [table]
        mov eax, [rsi + 4]
        mov rax, [rsp - 16]
        {EXIT}
        fill: push rcx
        pop rcx
        ret
        section .data
        table: dd 1
        other: dd 2
    """
    run = Run(Process(open_image(source(tmp_path, text)), VirtualConsole(), Settings()))
    run.attach(Strict(run))
    timeline = run.keep_timeline(20_000)

    def next_finding():
        stop = next((stop for stop in run.stops(5000) if stop is Stop.FINDING), None)
        return stop and (type(run.finding), timeline.now)

    moment = 1 + 5 * 30_000 + 1
    assert next_finding() == (VariableOverrun, moment)
    assert run.machine.get("rip") == run.finding_address
    for earlier in (moment - 1, 70_002, moment):
        timeline.seek(earlier)
        assert next_finding() == (VariableOverrun, moment)
    run.dismiss()
    assert next_finding() == (UnwrittenStackRead, moment + 1)
    run.dismiss()
    assert next_finding() is None and run.process.system.status == 0


def test_the_replay_that_explains_a_finding_leaves_the_run_as_it_was(tmp_path):
    text = f"""
        global _start
        _start: call f
        {EXIT}
        f: push rbx
        mov eax, 39
        syscall
        mov byte [rsp], 7
        pop rbx
        ret
    """
    run = Run(Process(open_image(source(tmp_path, text)), VirtualConsole(), Settings()))
    run.attach(Strict(run))
    timeline = run.keep_timeline(20_000)
    for _ in range(2):
        timeline.seek(0)
        assert Stop.FINDING in run.stops()
        assert "was overwritten at f+8" in str(run.finding)
    run.dismiss()
    run.finish()
    assert (run.process.system.status, run.machine.get("rbx")) == (0, 7)
