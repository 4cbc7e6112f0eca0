import re

import pytest

from harness.debugger.stops import Reason
from harness.debugger.values import Format
from harness.errors import Error
from tests.harness.debugger.test_stepping import GREET, WORKLOAD
from tests.support.debugger import debugging, line, number, program, run_to, shown
from tests.support.programs import source

DATA = """
numbers: dd 1, -2, 3
text:    db "hi", 27, 10, 0
reals:   dd 0.1, 2.5, -1.0, 1e30
pointer: dq numbers + 4
LIMIT    equ 12
struc Point
  .x:    resw 1
  .y:    resd 2
endstruc
corner:
  istruc Point
    at Point.x, dw -3
    at Point.y, dd 4, 5
  iend
"""


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    code = "mov eax, -1\nmov rbx, -2\nlea rsi, [text]\nmovups xmm1, [reals]\nfld1\nstc\nnop"
    with debugging(program(tmp_path_factory.mktemp("values"), code, DATA)) as debugger:
        run_to(debugger, "nop")
        yield debugger


def test_expressions(stopped):
    expected = {
        "numbers": "1, -2, 3",
        "numbers[1] * 2 + LIMIT": "8",
        "[numbers + 8]": "3",
        "word [numbers + 4], 2": "-2, -1",
        "byte [rsi + 1] == 'i'": "1",
        "text": r'"hi\e\n", 0',
        "reals": "0.1, 2.5, -1.0, 1e+30",
        "float [rsp] > 1.5 || CF": "1",
        "pointer": "numbers+4",
        "&numbers[2]": "numbers+8",
        "rsp + 16": "rsp+16",
        "rax": "-1 (dword)",
        "$RBX": "-2",
        "eax == 0FFFFFFFFh && eax == -1 && al == 255 && rax != -1": "1",
        "-7 / 2 + -7 % 2": "-4",
        "rbx & 1 == 0": "1",
        "0 && [0]": "0",
        "st0": "1.0",
        "corner": "{x=-3; y=4, 5}",
        "corner.y[1] + Point(numbers).x": "6",
    }
    assert {text: shown(stopped, text) for text in expected} == expected


def test_faulty_expressions(stopped):
    for text, problem in {
        "": "not complete",
        "(1": "is missing",
        "1 2": "not expected",
        "numbers + 1": "pick one",
        "numbers[3]": "elements 0 to 2",
        "rsi[1]": "not an array",
        "[0]": "no such memory",
        "1 / 0": "divides by zero",
        "1.5 << 2": "cannot take",
        "1 << -1": "cannot take",
        "&rax": "no address",
        "12x": "not a number",
        "nubmers": "did you mean numbers",
        "byte [rsi], 1 << 40": "at a time",
        "corner.z": "no field z",
        "(" * 399: "",
    }.items():
        with pytest.raises(Error, match=problem or None):
            stopped.inspector.evaluate(text)


def test_formats(stopped):
    def text(expression, *form):
        return stopped.inspector.formatter.text(
            stopped.inspector.evaluate(expression), Format(*form)
        )

    assert text("ebx", "hex") == "0xfffffffe"
    assert text("ebx", "unsigned") == "4294967294"
    assert text("bl", "signed") == "-2"
    assert text("bl", "binary") == "0b1111_1110"
    assert text("eax", "unsigned", 2) == "65535, 65535"
    assert text("dword [text]", "text") == r'"hi\e\n"'
    assert text("xmm1", "float", 4) == "0.1, 2.5, -1.0, 1e+30"


def test_edits_of_every_kind_of_place(tmp_path):
    with debugging(program(tmp_path, "fld1\nmov rax, -1\nnop", DATA)) as debugger:
        run_to(debugger, "nop")
        evaluate = debugger.inspector.evaluate
        edits = {"ah": "0", "zf": "1", "st0": "-0.375", "ymm2[7]": "9", "reals[1]": "3"}
        for target, text in (edits | {"text": "'a', 'bc'", "pointer": "&text"}).items():
            debugger.edit(evaluate(target), text)
        debugger.step()
        debugger.step(backwards=True)
        names = "ax", "zf", "st0", "ymm2[7]", "reals[1]", "pointer", "text"
        assert [shown(debugger, name) for name in names] == [
            *("255", "1", "-0.375", "9", "3.0", "text", r'"abc\n", 0')
        ]
        for target, text in {"al": "256", "numbers": "1,2,3,4", "eax": "1.5", "zf": "2"}.items():
            with pytest.raises(Error, match="fit"):
                debugger.edit(evaluate(target), text)


def test_the_jump_ahead_is_foretold_as_the_cpu_takes_it(tmp_path):
    conditions = "o no b ae e ne be a s ns p np l ge le g".split()  # noqa: SIM905
    jumps = [f"j{each}" for each in conditions] + ["loop", "loope", "loopne", "jrcxz"]
    pairs = [(1, 2), (2, 2), (-1, 1), (-(2**31), 1)]
    code = "".join(
        f"mov ecx, {b}\nmov eax, {a}\ncmp eax, ecx\n{jump} $+3\nnop\n"
        for a, b in pairs
        for jump in jumps
    )
    reasons = []
    with debugging(program(tmp_path, code)) as debugger:
        while not debugger.ended:
            preview = debugger.preview()
            debugger.step()
            if preview.decision:
                assert preview.decision.holds == (debugger.address == preview.target)
                reasons.append(preview.decision.reason)
    assert len(reasons) == len(pairs) * len(jumps)
    assert "eax (-1) < ecx (1), signed: SF=1 OF=0" in reasons
    assert "eax (4294967295) ≥ ecx (1), unsigned: CF=0" in reasons


def test_what_the_next_instruction_reads_and_asks_for():
    with debugging(WORKLOAD) as debugger:
        run_to(debugger, "adc [total], rcx")
        assert {value.name for value in debugger.preview().inputs} == {"total", "rcx", "cf"}
        run_to(debugger, "mov edx, 8")
        debugger.step()
        assert debugger.preview().system_call == r'write(1, "fib\t\0011\"\n", 8)'


def test_a_call_with_a_format_reads_the_arguments_that_it_names():
    with debugging(GREET, given=b"4\n") as debugger:
        run_to(debugger, "call scanf")
        assert [value.name for value in debugger.preview().inputs] == ["rdi", "rsi"]
        run_to(debugger, "mulsd")
        while line(debugger) != "call printf":
            debugger.step()
        inputs = debugger.preview().inputs
        assert [value.name for value in inputs] == ["rdi", "rsi", "rdx", "xmm0"]
        assert inputs[-1].number == 6.25


def test_the_stack_has_its_frames_and_their_words_named():
    with debugging(WORKLOAD) as debugger:
        debugger.breakpoints.add("fib", "edi == 4")
        debugger.resume()
        assert [frame.name for frame in debugger.frames] == ["fib", "fib", "fib", "_start"]
        roles = debugger.stack.roles(debugger.frames[1])
        words = debugger.stack.words(debugger.frames)[1]
        assert [roles[at] for at in words] == ["pushed rdi", "saved rbx", "return address"]
        assert debugger.execution.memory.word(words[0]) == 5


def test_a_label_inside_a_routine_is_no_frame(tmp_path):
    text = """
        global main
        section .text
        main:   push rbx
                push r12
                push r13
        again:  call work
                ud2
        work:   push rbp
                movd xmm5, eax
        inside: ud2
    """
    with debugging(source(tmp_path, text)) as debugger:
        debugger.resume()
        frames, stack = debugger.frames, debugger.stack
        assert [frame.name for frame in frames] == ["work", "main"]
        assert [len(stack.roles(frame)) for frame in frames] == [2, 4]
        assert [each.mnemonic for each in stack.code_of(frames[0])] == ["push", "movd", "ud2"]


def test_a_label_inside_main_is_no_frame_after_the_exit_either(tmp_path):
    with debugging(source(tmp_path, "global main\nmain: xor eax, eax\nagain: ret")) as debugger:
        assert debugger.resume().reason is Reason.EXITED
        assert [frame.name for frame in debugger.frames] == ["main"]


def test_where_a_value_came_from(tmp_path):
    code = """
        mov ebx, 7          ; rbx
        mov bl, 7           ; bl
        mov dword [numbers], 1  ; numbers[0]
        movd xmm3, ebx      ; xmm3
        fld1                ; st1
        fldz                ; st0
        fldpi
        fstp st0
        mov edx, 3          ; rdx
        stc                 ; cf
        mov ecx, 5000
        again: dec ecx      ; zf
        cmovnc edx, ecx
        jnz again
        vzeroupper
        mov eax, 39
        syscall             ; rax
        nop
    """
    expected = dict(reversed(pair) for pair in re.findall(r"(\S.*?) +; (\S+)", code))
    expected |= {"bh": expected["rbx"], "rbx": expected["bl"]}
    with debugging(program(tmp_path, code, DATA)) as debugger:
        for name, text in expected.items():
            run_to(debugger, "nop")
            stop = debugger.origin(debugger.inspector.evaluate(name))
            assert (name, stop.reason, line(debugger)) == (name, Reason.ORIGIN, text)
        run_to(debugger, "nop")
        assert "Nothing has written" in debugger.origin(debugger.inspector.evaluate("reals")).text
        assert line(debugger) == "nop"
        debugger.edit(debugger.inspector.evaluate("edx"), "8")
        debugger.step()
        assert debugger.origin(debugger.inspector.evaluate("rdx")).text == "Here you set rdx to 8."


def test_a_value_from_the_library_is_traced_to_the_call():
    with debugging(GREET, given=b"4\n") as debugger:
        debugger.resume()
        stop = debugger.origin(debugger.inspector.evaluate("count"))
        assert stop.text == "count becomes 4 inside this call of scanf."
        assert (line(debugger), number(debugger, "count")) == ("call scanf", 0)
