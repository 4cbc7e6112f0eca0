"""A program cannot tell that it runs as copies. The real CPU, or the same run uncopied, judges."""

import random
import subprocess
import threading

import pytest

import harness
from harness.binary.elf import EXECUTE, PAGE, READ, WRITE
from harness.machine import faults, private
from harness.machine.cpu import FAULT, HALT, PAUSE, SYSCALL, Machine
from harness.machine.registers import R11, RAX, RBX, RCX, RIP, RSP, TRAP_FLAG
from harness.machine.rewrite import translation
from harness.machine.rewrite.assembler import assemble
from harness.machine.rewrite.instrument import Instrument
from harness.programs import open_image
from tests.support.machine import run_to_a_stop
from tests.support.programs import source

CODE, DATA, FAR = 0x400000, 0x600000, 0x7F12_3456_0000
both_ways = pytest.mark.parametrize("counted", [False, True], ids=["free", "counted"])


def machine_with(text, counted=False, at=CODE, access=READ | EXECUTE):
    machine = Machine()
    machine.memory.map(at & -PAGE, (at & -PAGE) + PAGE, access, "code")
    machine.memory.map(DATA, DATA + PAGE, READ | WRITE, "data")
    machine.memory.store(at, assemble(text).code)
    machine.registers[RIP], machine.registers[RBX] = at, DATA
    machine.registers[RSP] = DATA + PAGE
    if counted:
        machine.count_instructions(True)
    return machine


@both_ways
def test_a_program_reads_its_own_code_unchanged(counted):
    text = f"pdep rax, rax, rax\nmov rax, [{CODE}]\nsyscall"
    machine = machine_with(text, counted)
    assert run_to_a_stop(machine) == SYSCALL
    assert machine.registers[RAX].to_bytes(8, "little") == assemble(text).code[:8]


@both_ways
def test_code_beyond_32_bits_calls_and_reads_relative_to_rip(counted):
    call_next, load = "db 0xe8, 0, 0, 0, 0", "db 0x4c, 0x8b, 0x1d, 2, 0, 0, 0"  # mov r11, [rel]
    text = f"pdep rax, rax, rax\n{call_next}\npop rcx\n{load}\nsyscall\ndb 7, 0, 0, 0, 0, 0, 0, 0"
    machine = machine_with(text, counted, FAR)
    assert run_to_a_stop(machine) == SYSCALL
    assert (machine.registers[RCX], machine.registers[R11]) == (FAR + 10, 7)


@both_ways
def test_a_block_in_the_last_bytes_before_a_hole(counted):
    machine = machine_with("pdep eax, eax, eax\ndb 0x48", counted, CODE + PAGE - 6)
    assert run_to_a_stop(machine) == FAULT
    assert machine.fault[:3] == (faults.PAGE_FAULT, CODE + PAGE - 1, CODE + PAGE)
    assert machine.fault.fetching and machine.count == counted


@both_ways
def test_a_fault_inside_a_replacement_shows_the_programs_state(counted):
    machine = machine_with(
        "mov r11d, 5\nstc\nvpaddd ymm1, ymm1, ymm2\npdep rax, rcx, [r11]", counted
    )
    machine.set("ymm1", 1 << 128)
    machine.set("ymm2", 2 << 128)
    machine.set("xmm15", 77)
    before = machine.registers.tolist()
    assert run_to_a_stop(machine) == FAULT
    before[R11], before[-2], before[RIP] = 5, before[-2] | 1, CODE + 11
    assert (machine.registers.tolist(), machine.fault.address) == (before, 5)
    assert (machine.get("ymm1"), machine.get("xmm15"), machine.count) == (3 << 128, 77, 3 * counted)


def test_a_pause_falls_between_instructions_of_the_program():
    text = ".again: vpaddq ymm0, ymm0, ymm1\npcmpistri xmm2, xmm3, 12\ninc rax\njnz .again"
    machine, done = machine_with(text), threading.Event()
    machine.set("ymm1", 1 << 192 | 1)
    machine.set("xmm15", 77)

    def pester():
        while not done.wait(0.0002):
            machine.pause()

    thread = threading.Thread(target=pester)
    thread.start()
    try:
        for _ in range(60):
            assert machine.run() == PAUSE
            offset = machine.registers[RIP] - CODE
            assert offset in (0, 4, 10, 13)
            rounds = machine.registers[RAX] + (offset in (4, 10))
            assert (machine.get("ymm0"), machine.get("xmm15")) == (rounds << 192 | rounds, 77)
            assert not machine.get("rflags") & 0x100
    finally:
        done.set()
        thread.join()
    assert machine.registers[RAX] > 0


PATCHING = f"""
    mov ecx, 50
    .again: mov [{CODE + 13}], ecx
    mov eax, 0
    add edx, eax
    loop .again
    syscall
"""


@both_ways
def test_an_instruction_that_rewrites_the_next_counts_once(counted):
    machine = machine_with(PATCHING, counted, access=READ | WRITE | EXECUTE)
    assert run_to_a_stop(machine) == SYSCALL
    assert (machine.get("rdx"), machine.count) == (sum(range(51)), 202 * counted)


def test_writable_code_that_python_or_a_restore_changes():
    machine = machine_with("mov eax, 1\nsyscall", access=READ | WRITE | EXECUTE)
    saved, results = machine.snapshot(), []
    longer = assemble("mov eax, 3\ninc eax\ninc eax\nsyscall").code
    changes = [int, lambda: machine.memory.write(CODE + 1, b"\2"), lambda: machine.restore(saved)]
    for change in [*changes, lambda: machine.memory.write(CODE, longer), changes[1], changes[2]]:
        change()
        machine.registers[RIP] = CODE
        run_to_a_stop(machine)
        results.append(machine.registers[RAX])
    assert results == [1, 2, 1, 5, 4, 1]


def patching_program(rng):
    """It patches each of some instructions in turn, runs them all, and prints what they left."""
    destinations = ["r8", "r9d", "r10w", "r11b", "dh", "al", "eax", "rsi", "byte [rel cell]"]
    destinations += ["word [cell]", "dword [rbx]", "qword [rbx + rbp*8]"]
    mnemonics = ["mov", "add", "adc", "sub", "sbb", "and", "or", "xor", "cmp", "test", "rol"]
    lines, patches = ["mov rdi, strict qword 1", "end:"], ["mov [end - 5], r14d"]
    for number in range(12):
        mnemonic, immediate = rng.choice(mnemonics), rng.choice([3, -2, 0x1234])
        lines += [f"{mnemonic} {rng.choice(destinations)}, {immediate}", f"end{number}:"]
        lines += ["pushfq", "pop rcx", "and ecx, 1", "lea r13, [rcx + r13*2]"]
        # The last byte of its immediate, through a pointer or not.
        target = rng.choice([f"end{number} - 1", f"rbp + end{number} - 1"])
        patches.append(f"mov [{target}], r14b")
    lines += ["flipped: add r12, r14"]
    patches.append("xor byte [flipped + 1], 0x30")  # between `add` and `xor`
    rounds = "\n".join(f"{each}\ncall patched" for each in patches)
    body, results = (
        "\n".join(lines),
        ["rax", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13"],
    )
    pushes = "\n".join(f"push {each}" for each in results)
    return f"""
        [warning -number-overflow]
        global _start
        section .both progbits alloc exec write
        cell: dq 5
        patched: imul r14, r14, 1103515245
        add r14, 12345
        ror r14, 7
        {body}
        add r12, [cell]
        ret
        _start: mov ebx, cell
        mov r15d, 4
        again: {rounds}
        dec r15d
        jnz again
        {pushes}
        mov eax, 1
        mov edi, 1
        mov rsi, rsp
        mov edx, {8 * len(results)}
        syscall
        mov eax, 60
        syscall
    """


@pytest.mark.parametrize("seed", range(3))
def test_patched_immediates_and_opcodes_give_what_the_real_cpu_gives(tmp_path, seed):
    path = source(tmp_path, patching_program(random.Random(seed)))
    native = subprocess.run([open_image(path).path], capture_output=True).stdout
    assert len(native) == 80
    assert harness.run(path).stdout == harness.run(path, instructions=10**6).stdout == native


@both_ways
@pytest.mark.parametrize("at", [CODE, FAR])
def test_an_immediate_that_is_patched_again_and_again_needs_no_new_copies(counted, at):
    text = ".again: mov [rbx], ecx\nmov eax, 0\nadd edx, eax\nloop .again\nsyscall"
    machine = machine_with(text, counted, at, READ | WRITE | EXECUTE)
    machine.registers[RBX], machine.registers[RCX] = at + 3, 1000
    assert run_to_a_stop(machine) == SYSCALL
    assert machine.get("rdx") == sum(range(1001))
    assert len(machine._translator.copies._copies) < 20


@both_ways
def test_writable_code_that_runs_on_into_a_page_that_has_only_held_data(counted):
    machine, start = machine_with("nop", counted), FAR + PAGE - 3
    machine.memory.map(FAR, FAR + 3 * PAGE, READ | WRITE | EXECUTE, "code")
    machine.memory.store(start, assemble("mov eax, 7\nmov [rbx], eax\njmp rcx").code)
    machine.memory.store(FAR + 2 * PAGE, assemble("mov edx, 0\nsyscall").code)
    machine.registers[RIP], machine.registers[RCX] = start, FAR + 2 * PAGE
    machine.registers[RBX] = FAR + 2 * PAGE + 1
    assert run_to_a_stop(machine) == SYSCALL
    assert (machine.get("rdx"), machine.count) == (7, 5 * counted)


@both_ways
def test_the_translations_are_dropped_before_their_buffer_fills(counted, monkeypatch):
    monkeypatch.setattr(translation, "_MOST_BYTES", 40_000)
    flushes, start_afresh = [], translation.Translator.start_afresh
    monkeypatch.setattr(
        translation.Translator, "start_afresh", lambda self: flushes.append(start_afresh(self))
    )
    jump_to_next = "db 0x74, 0"
    text = "".join(f"add edx, {number}\n{jump_to_next}\n" for number in range(1, 201))
    machine = machine_with(text + "syscall", counted)
    assert run_to_a_stop(machine) == SYSCALL
    assert (machine.get("rdx"), machine.count) == (sum(range(201)), 401 * counted)
    assert len(flushes) > 3


@pytest.mark.parametrize("offset", [3, 5, PAGE - 8, PAGE // 2])
def test_a_jump_into_the_copies_cannot_reach_bytes_that_were_never_checked(offset):
    lock_bts = 0xD8AB0FF0  # which would abort Unicorn
    text = f"mov rax, {lock_bts << 24 | lock_bts >> 24}\nmov rcx, {private.CODE + offset}\njmp rcx"
    machine = machine_with("pdep eax, eax, eax\n" + text, counted=True)
    assert run_to_a_stop(machine) == FAULT


def test_a_watch_halts_just_past_the_instruction():
    machine, seen = machine_with("mov [rbx + 16], rax\nadd [rbx + 7], ax\ninc rax\nsyscall"), []

    def on_access(instruction, writes, address, size):
        seen.append((instruction.mnemonic, writes, address, size, machine.position))
        machine.halt()

    with machine.watch(DATA + 8, 4, False, True, on_access):
        assert run_to_a_stop(machine) == HALT
    assert seen == [("add", True, DATA + 7, 2, 1)]
    assert (machine.registers[RIP], machine.count, machine.get("rflags")) == (CODE + 8, 2, 0x246)


@pytest.mark.parametrize("value", [0, 1, 255, PAGE, 1 << 21, private.ALARM_RANGE - 1])
def test_an_alarm_calls_python_for_any_value_but_zero_and_changes_nothing(value):
    calls = []

    class Alarmed(Instrument):
        def before(self, code, instruction):
            if instruction.mnemonic == "setb":
                code.python_unless_zero("rdx", lambda machine, _: calls.append(machine.position))

    machine = machine_with(f"mov edx, {value}\ncmp eax, 1\nsetb cl\nsyscall")
    machine.attach(Alarmed())
    assert run_to_a_stop(machine) == SYSCALL
    assert calls == ([2] if value else [])
    assert (machine.get("rdx"), machine.get("cl"), machine.count) == (value, 1, 4)


STEPPING = """
    global _start
    section .data
    action: dq trapped, 0x04000004, restorer, 0
    section .bss
    seen: resd 64
    count: resq 1
    section .text
    trapped: mov rax, [count]
        mov ecx, [rdx + 168]            ; the interrupted rip
        mov [seen + rax*4], ecx
        inc qword [count]
        ret
    restorer: mov eax, 15
        syscall
    _start: mov eax, 13
        mov edi, 5
        mov esi, action
        mov r10d, 8
        syscall
        pushfq
        or dword [rsp], 0x100
        popfq
        mov ecx, 2
    again: pdep eax, ecx, ecx
        vpaddd ymm0, ymm1, ymm2
        call nothing
        cpuid
        mov ecx, 1
        fldpi
        fsin
        fstp st0
        loop again
        pushfq
        and dword [rsp], ~0x100
        popfq
        mov eax, 1
        mov edi, 1
        mov esi, seen
        mov edx, 256
        syscall
        mov eax, 60
        syscall
    nothing: ret
"""


@both_ways
def test_the_trap_flag_stops_after_each_of_the_programs_instructions(tmp_path, counted):
    path = source(tmp_path, STEPPING)
    native = subprocess.run([open_image(path).path], capture_output=True).stdout
    assert native[:4] != bytes(4)
    assert harness.run(path, instructions=10**6 if counted else None).stdout == native


def test_a_trace_and_a_crash_report_end_at_the_instruction_that_was_stepped(tmp_path):
    path = source(tmp_path, "global _start\n_start: push 0x100\npopfq\nstepped: nop\nud2")
    with harness.start(path) as session:
        mnemonics = []
        with pytest.raises(harness.Crash, match="at stepped"):
            mnemonics.extend(step.instruction.mnemonic for step in session.trace())
    assert mnemonics == ["push", "popfq", "nop"]


class Interrupting(Instrument):
    """Calls this method of the machine after each instruction."""

    def __init__(self, method):
        self.method = method

    def after(self, code, _instruction):
        code.python(lambda machine, _: self.method(machine))


@pytest.mark.parametrize("method", [Machine.pause, Machine.halt])
def test_an_interruption_takes_neither_a_trap_nor_the_trap_flag(method):
    machine = machine_with(f"push {TRAP_FLAG}\npopfq\npush 0\npopfq\nnop\nint3")
    machine.attach(Interrupting(method))
    traps = []
    while not traps or traps[-1][0] == faults.DEBUG:
        if machine.run() == FAULT:
            traps.append((machine.fault.vector, machine.get("rip") - CODE))
    assert traps == [(faults.DEBUG, 11), (faults.DEBUG, 12), (faults.BREAKPOINT, 14)]


@both_ways
@pytest.mark.parametrize("flags", [0x202, 0x202 | TRAP_FLAG])
def test_a_pause_just_before_pushf_or_popf_leaves_them_the_programs_flags(counted, flags):
    machine = machine_with(f"pushfq\npop rax\npush {flags}\npopfq\nnop\nint3", counted)
    start, reached, paused = machine._start, set(), set()

    class Announcing(Instrument):
        counted = False

        def before(self, code, instruction):
            if instruction.mnemonic.startswith(("pushf", "popf")):
                code.python(lambda _, instruction: reached.add(instruction.address))

    def start_or_pause():
        """After the first news of each, Unicorn stops before it has run anything."""
        if reached == paused:
            return start()
        paused.update(reached)
        return 0

    machine._start = start_or_pause
    machine.attach(Announcing())
    assert run_to_a_stop(machine) == FAULT
    assert machine.fault.vector == (faults.DEBUG if flags & TRAP_FLAG else faults.BREAKPOINT)
    assert len(paused) == 2 and not machine.get("rax") & TRAP_FLAG


def test_the_tlb_grows_for_a_loop_over_many_pages_and_never_gets_small():
    text = f".again: add ecx, {PAGE}\nand ecx, {1024 * PAGE - 1}\nmov al, [rbx + rcx]\njmp .again"
    machine = machine_with(text, counted=True)
    machine.memory.map(DATA, DATA + 1024 * PAGE, READ, "array")
    words, tlb = machine.memory.paging.tlb._words, machine.memory.paging.tlb
    for _ in range(4):
        machine.run(5000)
        tlb.grow_if_full()
    assert words[tlb._mask] == (2048 - 1) * 64
    for _ in range(3):
        words[tlb._most_used - 1] = 0  # Its time stamp: Unicorn now sees a long idle spell.
        machine.run(1)
        tlb.flush()
    assert words[tlb._mask] == (256 - 1) * 64
