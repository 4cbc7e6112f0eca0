"""Limits on instructions and output, and a program that is shared by threads or interrupted."""

import gc
import itertools
import linecache
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import harness
from tests.support.programs import source

ROUTINES = """
    global _start, three
    section .bss
    counter: resq 1
    section .text
    three: nop
        nop
        ret
    bump: inc qword [counter]
        mov rcx, rsi
        mov al, dl
        rep stosb
        mov rax, [counter]
        ret
    say: mov eax, 1                     ; write(edi, "hi", 2)
        push "hi"
        mov rsi, rsp
        mov edx, 2
        syscall
        pop rax
        ret
    _start: mov edi, 1
        call say
        mov edi, 2
        call say
        cmp qword [rsp], 2              ; One argument makes it crash, and two make it flood.
        je .crash
        ja flood
        jmp $
    .crash: ud2
    flood: mov eax, 1
        mov edi, 1
        lea rsi, [rsp - 200_000]
        mov edx, 200_000
        syscall
        jmp flood
    say_and_crash: call say
        ud2
    wait_for_ever: mov eax, 34
        syscall
    call_back: jmp rdi
    calls_for_ever: push rbx
        mov rbx, rdi
    .again: call rbx
        jmp .again
"""


def test_a_limit_on_instructions_is_exact(program):
    for _ in range(2):
        program.call("three", instructions=3)
        with pytest.raises(harness.LimitReached, match="not returned after 2 instructions"):
            program.call("three", instructions=2)
    assert program.count("three", instructions=5) == 3
    with pytest.raises(harness.LimitReached, match="will never happen"):
        program.call("wait_for_ever", instructions=10)
    program.call("bump", bytearray(99), 99, 0)


def test_the_limit_of_a_program_applies_to_each_call(loaded):
    program = harness.load(loaded.image.path, instructions=3)
    for _ in range(3):
        program.call("three")
    with pytest.raises(harness.LimitReached):
        program.call("bump", bytearray(1), 1, 0)


def test_a_loop_that_only_calls_python_runs_out_of_time(program):
    with pytest.raises(harness.LimitReached):
        program.call("calls_for_ever", lambda: None, timeout=0.02)


def test_errors_hold_what_was_printed(program):
    with pytest.raises(harness.Crash) as caught:
        program.call("say_and_crash", 2)
    assert (caught.value.stdout, caught.value.stderr) == (b"", b"hi")
    assert program.call("three").stderr == b""
    for arguments, error in ([], harness.LimitReached), (["x"], harness.Crash):
        with pytest.raises(error) as caught:
            harness.run(program.image.path, arguments, instructions=1000)
        assert (caught.value.stdout, caught.value.stderr) == (b"hi", b"hi")
        session = harness.start(program.image.path, arguments, instructions=1000)
        with session, pytest.raises(error) as caught:
            session.step()
        assert caught.value.stdout == b"hihi"


def test_captured_output_is_capped(program):
    with pytest.raises(harness.LimitReached, match="printed more than 64 MiB") as caught:
        harness.run(program.image.path, ["x", "y"])
    assert len(caught.value.stdout) + len(caught.value.stderr) == 64 << 20
    with pytest.raises(harness.LimitReached, match="printed more than 1,000 bytes") as caught:
        program.call("flood", max_output=1000)
    assert len(caught.value.stdout) == 1000
    assert program.call("say", 1, max_output=2).stdout == b"hi"
    session = harness.start(program.image.path, ["x", "y"], max_output=1000)
    with session, pytest.raises(harness.LimitReached, match="printed more"):
        session.step()


def test_only_a_global_routine_may_be_called_on_request(program):
    program.call("three", require_global=True)
    with pytest.raises(harness.UnknownSymbol, match="add `global say`"):
        program.call("say", 1, require_global=True)


@pytest.mark.parametrize(
    "option",
    [{"instructions": 0}, {"max_output": "1"}, {"timeout": "1"}, {"abi": "x"}, {"sead": 1}],
)
def test_a_bad_option_is_named(loaded, option):
    with pytest.raises(harness.UsageError, match=next(iter(option))):
        harness.load(loaded.image.path, **option)


def test_threads_take_turns(program):
    def work(value):
        counts = []
        for _ in range(100):
            data = bytearray(1000 + value)
            counts.append(program.call("bump", data, len(data), value).rax)
            assert data == bytes([value]) * len(data)
        return counts

    with ThreadPoolExecutor(4) as pool:
        counts = [count for each in pool.map(work, range(1, 5)) for count in each]
    assert sorted(counts) == list(range(1, 401))


def test_a_callback_cannot_make_a_call_of_its_own(program):
    with pytest.raises(harness.UsageError, match="in the middle of a call"):
        program.call("call_back", lambda: program.call("three"))
    steps = program.trace("three")
    next(steps)
    with pytest.raises(harness.UsageError, match="in the middle of a call"):
        program.call("three")
    program.restore()
    program.call("three")


def interrupted(work, line):
    """Press Ctrl-C before the nth line of Python that runs. Returns whether that came."""

    def tracer(frame, event, _argument):
        nonlocal line
        # A signal's handler never runs between the end of a `with` block and its __exit__.
        # And Python itself drops an exception from the callback of a weak reference.
        is_in_callback = frame.f_code.co_filename.endswith("_weakrefset.py")
        if event == "line" and not leaves_a_with_block(frame) and not is_in_callback:
            line -= 1
            if line == -1:
                signal.raise_signal(signal.SIGINT)
        return tracer

    outer, handler = sys.gettrace(), signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.disable()  # It could run the finalizers of earlier work at any line.
    sys.settrace(tracer)
    try:
        work()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(outer)
        gc.enable()
        assert signal.signal(signal.SIGINT, handler) is signal.default_int_handler
    assert line >= 0, "the interrupt was lost"
    return False


def leaves_a_with_block(frame):
    return linecache.getline(frame.f_code.co_filename, frame.f_lineno).lstrip().startswith("with ")


@pytest.mark.parametrize(
    "step", [41, pytest.param(1, marks=pytest.mark.exhaustive)], ids=["some", "all"]
)
def test_an_interrupt_at_any_line_leaves_the_program_usable(program, step):
    def work():
        program.call("bump", bytearray(5000), 5000, 1)
        program.call("say", 1)
        list(program.trace("say", 1))
        program.call("call_back", lambda: program.allocate(8))
        program.restore()

    work()
    line = 0
    while interrupted(work, line):
        data = bytearray(3)
        result = program.call("bump", data, 3, 7)
        assert (data, result.stdout) == (b"\7\7\7", b""), line
        program.restore()
        assert program["counter"] == 0, line
        line += step
    assert line > 300


COUNTS_ALOUD = """
    global _start
    _start: mov ebx, "0"
    .again: push rbx
        mov eax, 1
        mov edi, 1
        mov rsi, rsp
        mov edx, 1
        syscall
        pop rbx
        inc ebx
        cmp ebx, "4"
        jne .again
        mov eax, 60
        syscall
"""


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize(
    "step", [97, pytest.param(1, marks=pytest.mark.exhaustive)], ids=["some", "all"]
)
def test_an_interrupted_session_goes_on_where_it_was(tmp_path, step, traced):
    path = source(tmp_path, COUNTS_ALOUD)

    def work(session):
        return list(session.trace()) if traced else session.step()

    with harness.start(path) as session:
        work(session)  # Whatever is imported or translated once is now out of the way.
    step *= 5 if traced else 1
    for line in itertools.count(0, step):
        with harness.start(path) as session:
            if not interrupted(partial(work, session), line):
                break
            session.step()
            assert (session.output, session.status) == (b"0123", 1), line
    assert line > 300


def test_traces_that_end_out_of_order_leave_the_handler_of_ctrl_c_as_it_was(program):
    before = signal.getsignal(signal.SIGINT)
    traces = [each.trace("three") for each in (program, harness.load(program.image.path))]
    for trace in traces:
        next(trace)
    for trace in traces:
        trace.close()
    assert signal.getsignal(signal.SIGINT) is before


def test_a_folder_of_its_own(tmp_path, monkeypatch):
    opener = """
        global _start
        _start: mov eax, 2
            mov rdi, [rsp + 16]
            xor esi, esi
            syscall
            shr rax, 63
            mov edi, eax
            mov eax, 60
            syscall
    """
    own = tmp_path / "own"
    own.mkdir()
    monkeypatch.chdir(tmp_path)
    source(tmp_path, "", "outer.inc")
    path = source(own, opener)
    assert harness.run(path, "outer.inc").status == 0
    names = ("p.asm", "outer.inc", "../outer.inc")
    assert [harness.run(path, name, cwd=own).status for name in names] == [0, 1, 1]
    with pytest.raises(harness.BuildError):
        harness.load(source(own, '%include "../outer.inc"', "q.asm"), cwd=own)
