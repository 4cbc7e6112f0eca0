"""A run gives the same output, state and count with each observer as with none.

The programs are random. They have calls, loops, string and vector instructions, faults that a
handler steps over, and a timer whose signal comes at any instruction.
"""

import random
from contextlib import ExitStack

import pytest

from harness.console.base import STDOUT
from harness.console.virtual import VirtualConsole
from harness.linux.process import Process
from harness.linux.settings import Settings
from harness.machine.rewrite.instrument import Instrument
from harness.observe import coverage
from harness.observe.calls import CallStack
from harness.observe.profile import Profiler
from harness.observe.steps import Stepper
from harness.observe.strict.strict import Strict
from harness.programs import open_image
from harness.running.run import Run
from tests.support.programs import source

REGISTERS = ["rax", "rcx", "rdx", "rsi", "rdi", "r8", "r10", "r11"]
LINES = [
    *("add {a}, {b}", "adc {a}, {n}", "sbb {a}, {b}", "inc {a}", "rol {a}, 7", "cmc"),
    *("imul {a}, {b}", "lea {a}, [{a} + {b}*2 + {n}]", "xchg {a}, {b}", "cmovs {a}, {b}"),
    *("mov [data + {n}], {a}", "xor {a}, [rbx + {n}]", "add [rbx + {n}], {a}", "setp byte [rbx]"),
    *("push {a}\npop {b}", "pushfq\npop {a}\nmov [rbx + {n}], {a}", "pdep {a}, {b}, [rbx + {n}]"),
    *("vpaddd ymm1, ymm1, [rbx + {n}]", "vmovdqu [rbx + {n}], ymm1", "movq xmm1, {a}"),
    *("fild word [rbx + {n}]\nfsqrt\nfsin\nfstp qword [rbx + {n}]", "cvtsi2sd xmm2, {a}"),
    "lea rsi, [rbx + {n}]\nlea rdi, [rbx + 300]\nmov ecx, 5\nrep movsb",
    "mov rsi, rbx\nlea rdi, [rbx + {n}]\nmov ecx, 9\nrepe cmpsb",
    *("jc .{label}\ninc {a}\n.{label}:", "jrcxz .{label}\nnot {a}\n.{label}:"),
    *("call {routine}", "call [table + 8*{index}]", "mov r11, {routine}\ncall r11"),
]
#: Each faulting instruction is followed by padding, so that the handler can step 8 bytes on.
FAULTS = ["mov {a}, [0]", "ud2", "movaps xmm1, [rbx + 1]", "vmovdqu ymm1, [r12]", "div r12"]
FRAME = """
    global _start
    section .data
    align 32
    data: times 100 dd 0x1234567
    table: dq routine0, routine1, routine2
    on_fault: dq skip, 0x04000004, restorer, 0
    on_timer: dq tick, 0x04000004, restorer, 0
    timer: dq 0, 1, 0, 1
    section .text
    skip: add qword [rdx + 168], 8
    tick: mov ecx, 18
    .hash: mov rax, [rdx + 32 + rcx*8]  ; all the interrupted registers
        add [data + 392], rax
        rol qword [data + 392], 3
        loop .hash
        ret
    restorer: mov eax, 15
        syscall
    %macro handle 2
        mov eax, 13
        mov edi, %1
        mov esi, %2
        xor edx, edx
        mov r10d, 8
        syscall
    %endmacro
    _start: handle 11, on_fault
        handle 4, on_fault
        handle 8, on_fault
        handle 14, on_timer
        mov eax, 38                     ; setitimer
        xor edi, edi
        mov esi, timer
        syscall
        push rcx                        ; Strict mode lets them be used once they are set again.
        push r11
        pop r11
        pop rcx
        mov ebx, data
        mov ebp, 12
    .again: call routine3
        times 80 nop                    ; so that even the shortest program gets a signal
        dec ebp
        jnz .again
        mov eax, 1
        mov edi, 1
        mov esi, data
        mov edx, 400
        syscall
        mov eax, 60
        syscall
"""


def random_program(rng):
    lines = [FRAME]
    for number in range(4):
        lines.append(f"global routine{number}\nroutine{number}:")
        for label in range(20):
            a, b = rng.sample(REGISTERS, 2)
            line, index = rng.choice(LINES), rng.randrange(max(number, 1))
            if rng.random() < 0.02:
                line = f".{label}_: {rng.choice(FAULTS)}\ntimes 8 - ($ - .{label}_) nop"
            if number or "call" not in line:
                names = {"a": a, "b": b, "n": rng.randrange(256), "label": label}
                lines.append(line.format(**names, index=index, routine=f"routine{index}"))
        lines.append(f"jmp routine{number - 1}" if number and rng.random() < 0.5 else "ret")
    return "\n".join(lines)


def trace(run, stack):
    stepper = Stepper(run.process)
    stepper.attach()
    stack.callback(stepper.close)


def interrupted_trace(run, stack):
    """As when the host is so slow that the watchdog asks for a pause all the time."""
    trace(run, stack)
    run.machine.attach(Pauser(run.machine))


class Pauser(Instrument):
    def __init__(self, machine):
        self.machine = machine

    def after(self, code, instruction):
        if instruction.address % 3 == 0:
            code.python(lambda *_: self.machine.pause())


def call_tree(run, _stack):
    calls = CallStack(run.process)
    calls.listener = lambda *_: None
    run.attach(calls)


def cover(run, stack):
    earlier, coverage.active = coverage.active, coverage.Coverage(branches=True)
    coverage.attach(run.process)
    coverage.active = earlier


def watch(run, stack):
    stack.enter_context(run.machine.watch(run.image.symbols["data"].address, 9, True, True, ignore))


def ignore(*_):
    pass


OBSERVERS = {
    "trace": trace,
    "pauses": interrupted_trace,
    "call tree": call_tree,
    "profile": lambda run, stack: stack.enter_context(run.attach(Profiler(run.process))),
    "coverage": cover,
    "watch": watch,
    "probe": lambda run, _: run.machine.add_probe(run.image.symbols["routine1"].address, ignore),
    "strict": lambda run, _: run.attach(Strict(run, "memory")),
}


def outcome(image, observers, every):
    console = VirtualConsole()
    run = Run(Process(image, console, Settings()))
    run.machine.count_instructions(True)
    with ExitStack() as stack:
        for observer in observers:
            observer(run, stack)
        for _ in run.stops(every):
            pass
    machine = run.machine
    state = machine.registers.tolist(), machine.floating.save()
    return bytes(console.written[STDOUT]), state, machine.count


@pytest.mark.parametrize(
    "seed", [*range(2), *(pytest.param(n, marks=pytest.mark.exhaustive) for n in range(2, 100))]
)
def test_an_observer_changes_nothing(tmp_path, seed):
    rng = random.Random(seed)
    image = open_image(source(tmp_path, random_program(rng)))
    expected = outcome(image, [], 10**6)
    assert len(expected[0]) == 400 and expected[0][392:] != expected[0][384:392]
    assert outcome(image, [], rng.randrange(20, 60)) == expected, "pausing often"
    for name, observer in OBSERVERS.items():
        assert outcome(image, [observer], rng.randrange(200, 2000)) == expected, name


def test_a_profile_and_a_trace_count_what_the_machine_does(tmp_path):
    image = open_image(source(tmp_path, random_program(random.Random(1))))
    run = Run(Process(image, VirtualConsole(), Settings()))
    with run.attach(Profiler(run.process)) as profiler:
        faults = sum(stop.name == "CRASH" for stop in run.stops(37))
    assert profiler.executed == run.machine.count - faults  # A fault takes a moment of its own.
    assert sum(routine.own for routine in profiler.routines()) == profiler.executed
    assert profiler.frames.total() == profiler.executed
