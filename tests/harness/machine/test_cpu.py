import ctypes
import random
import signal
import threading
import time

import pytest
import unicorn
from unicorn import x86_const

from harness.binary.elf import EXECUTE, PAGE, READ, WRITE
from harness.machine import engine, faults
from harness.machine.cpu import FAULT, HALT, PAUSE, SYSCALL, Machine
from harness.machine.memory import BadAddress, OutOfMemory
from harness.machine.registers import NAMES, RAX, RBX, RDI, RFLAGS, RIP
from harness.machine.rewrite.translation import Translator
from tests.support.machine import run_to_a_stop

CODE, DATA = 0x400000, 0x600000
# l: inc qword [rbx] / inc rax / jmp l
COUNTING = bytes.fromhex("48ff03 48ffc0 ebf8")


def machine_with(code):
    machine = Machine()
    machine.memory.map(CODE, CODE + PAGE, READ | EXECUTE, "code")
    machine.memory.map(DATA, DATA + PAGE, READ | WRITE, "data")
    machine.memory.store(CODE, code)
    machine.registers[RIP], machine.registers[RBX], machine.registers[RDI] = CODE, DATA, DATA
    return machine


def test_the_numbers_are_unicorns():
    public = {name: value for name, value in vars(engine).items() if not name.startswith("_")}
    own = {name: value for name, value in public.items() if isinstance(value, int)}
    del own["CODE_BUFFER_BYTES"]
    own["CTL_UC_USE_EXITS"] = own.pop("CTL_USE_EXITS")
    assert own.pop("CPU_X86_BROADWELL") == x86_const.UC_CPU_X86_BROADWELL
    assert len(own) > 20
    for name, value in own.items():
        assert value == getattr(x86_const, f"UC_X86_{name}", getattr(unicorn, f"UC_{name}", None))
    general = [getattr(x86_const, f"UC_X86_REG_{name.upper()}") for name in NAMES[:16]]
    assert list(engine.REG_GENERAL) == general


def test_a_pause_never_runs_an_instruction_twice():
    machine, done = machine_with(COUNTING), threading.Event()

    def pester():
        while not done.wait(0.0002):
            machine.pause()

    thread = threading.Thread(target=pester)
    thread.start()
    try:
        for _ in range(200):
            assert machine.run() == PAUSE
            assert machine.memory.word(DATA) == machine.registers[RAX]
    finally:
        done.set()
        thread.join()
    assert machine.registers[RAX] > 0


def test_a_pause_that_unicorn_has_half_forgotten_does_not_hide_a_system_call(monkeypatch):
    """A pause that comes while a run is starting sets a flag, and yet does not end the run."""
    machine = machine_with(bytes.fromhex("0f05 48ffc0 cc"))  # syscall / inc rax / int3
    state = (ctypes.c_ubyte * 2048).from_address(machine._engine.handle.value)
    flags, finish = [], Translator.finish

    def find_the_flag(translator):
        finish(translator)
        before = bytes(state)
        machine._engine.stop()
        flags.extend(index for index, byte in enumerate(state) if byte != before[index])

    def set_the_flag(translator):
        finish(translator)
        (flag,) = flags
        state[flag] = 1

    monkeypatch.setattr(Machine, "pause", lambda _machine: None)  # The watchdog gets no say.
    monkeypatch.setattr(Translator, "finish", find_the_flag)
    assert machine.run() == PAUSE
    monkeypatch.setattr(Translator, "finish", set_the_flag)
    machine._translator.make_stale()
    assert run_to_a_stop(machine) == SYSCALL
    assert (machine.registers[RIP], machine.registers[RAX]) == (CODE + 2, 0)


def test_a_counted_run_stops_on_the_instruction():
    machine = machine_with(COUNTING)
    machine.count_instructions(True)
    for limit in (1, 1, 2, 3000):
        assert machine.run(limit) == PAUSE
    assert (machine.count, machine.memory.word(DATA), machine.registers[RAX]) == (3004, 1002, 1001)


@pytest.mark.parametrize("counted", [False, True])
def test_faults_do_not_escalate(counted):
    machine = machine_with(bytes.fromhex("31c9 f7f1"))  # xor ecx, ecx / div ecx
    if counted:
        machine.count_instructions(True)
    for _ in range(4):
        machine.registers[RIP] = CODE
        assert run_to_a_stop(machine) == FAULT
        assert machine.fault[:2] == (faults.DIVIDE, CODE + 2)
        assert machine.registers[RFLAGS] == 0x246


def test_a_halt_in_a_free_run_stops_in_the_middle_of_a_block():
    machine = machine_with(bytes.fromhex("48ffc0 48ffc0 48ff03 0f05"))
    machine.add_probe(CODE + 3, lambda _: machine.halt())
    assert run_to_a_stop(machine) == HALT
    assert (machine.registers[RIP], machine.registers[RAX]) == (CODE + 3, 1)
    assert machine.memory.word(DATA) == 0


@pytest.mark.parametrize("hooked", [False, True])
def test_an_exception_from_a_signal_handler_gets_out_of_an_endless_loop(hooked):
    machine = machine_with(COUNTING)
    if hooked:
        machine.add_probe(CODE, lambda _: None)
    old = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
        with pytest.raises(KeyboardInterrupt):
            give_up = time.monotonic() + 20
            while time.monotonic() < give_up:
                machine.run()
    finally:
        signal.signal(signal.SIGVTALRM, old)


def test_code_that_python_rewrites_is_translated_again():
    machine = machine_with(bytes.fromhex("b801000000 0f05"))
    run_to_a_stop(machine)
    saved = machine.snapshot()
    for change, value in (
        (lambda: machine.memory.store(CODE + 1, b"\2"), 2),
        (lambda: machine.restore(saved), 1),
    ):
        change()
        machine.registers[RIP] = CODE
        run_to_a_stop(machine)
        assert machine.registers[RAX] == value


def test_memory_past_the_limit_is_refused():
    memory = Machine(1 << 20).memory
    with pytest.raises(OutOfMemory):
        memory.map(DATA, DATA + (2 << 20), READ, "data")
    assert memory.regions == []


@pytest.mark.parametrize("seed", range(4))
def test_memory_and_its_snapshots_agree_with_a_dict(seed):
    """Pages around the edge of a page table are mapped, protected and written, also by the CPU."""
    rng, machine = random.Random(seed), machine_with(bytes.fromhex("8803 0f05"))  # mov [rbx], al
    memory, pages = machine.memory, range(0x1000000 - 4 * PAGE, 0x1000000 + 4 * PAGE, PAGE)
    model, saved = {}, []  # page: (access, first byte)
    for _ in range(400):
        start, end = sorted(rng.sample(pages, 2))
        access, byte = rng.choice((0, READ, READ | WRITE)), rng.randrange(1, 256)
        writable = model.get(start, (0,))[0] & WRITE
        span = range(start, end, PAGE)
        match rng.randrange(8):
            case 0:
                memory.map(start, end, access, "m")
                model |= dict.fromkeys(span, (access, 0))
            case 1:
                memory.unmap(start, end)
                model = {page: state for page, state in model.items() if page not in span}
            case 2:
                memory.protect(start, end, access)
                model |= {page: (access, model[page][1]) for page in span if page in model}
            case 3 if writable:
                memory.write(start, bytes([byte]))
                model[start] = READ | WRITE, byte
            case 4 | 5:
                machine.registers[RIP], machine.registers[RBX] = CODE, start
                machine.registers[RAX] = byte
                assert run_to_a_stop(machine) == (SYSCALL if writable else FAULT)
                model |= {start: (READ | WRITE, byte)} if writable else {}
            case 6:
                saved.append((machine.snapshot(), dict(model)))
            case 7 if saved:
                snapshot, then = rng.choice(saved)
                machine.restore(snapshot)
                model = dict(then)
        for page in pages:
            if model.get(page, (0,))[0]:
                assert memory.read(page, 1)[0] == model[page][1]
            else:
                with pytest.raises(BadAddress):
                    memory.read(page, 1)
