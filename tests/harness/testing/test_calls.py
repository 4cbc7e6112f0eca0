"""What goes into a call, and what comes out."""

import array
import subprocess

import pytest

import harness
from harness.machine.registers import NAMES
from tests.support import need

ROUTINES = """
    extern fetch
    LIMIT equ -7
    struc Point
        .x: resd 1
        .y: resw 1
        .tag: resb 10
    endstruc

    section .data
    counter: dq 5
    flag: db 200
    align 8
    small: dd -1
    align 16
    primes: dd 2, 3
    greeting: db "hi", 0
    rows: dw 1
          dw 2
    section .bss
    name: resb 8
    points: resb Point_size * 3

    section .text
    nothing: ret
    first: mov rax, rdi
        ret
    sum8: lea rax, [rdi + rsi]
        add rax, rdx
        add rax, rcx
        add rax, r8
        add rax, r9
        add rax, [rsp + 8]
        sub rax, [rsp + 16]
        mov qword [rsp + 8], 0          ; its own arguments are its to change
        ret
    scale: cvtsi2sd xmm2, rdi
        mulsd xmm0, xmm2
        addsd xmm0, xmm1
        ret
    halve: addss xmm0, xmm0
        ret
    ninth: movsd xmm0, [rsp + 8]
        ret
    copy: mov rcx, rdx
        rep movsb
        mov rax, rdi
        ret
    compare: cmp rdi, rsi
        ret
    carry: setc al
        ret
    bump: inc qword [counter]
        mov rax, [counter]
        ret
    echo: sub rsp, 24
        xor eax, eax
        xor edi, edi
        mov rsi, rsp
        mov edx, 16
        syscall
        mov edx, eax
        mov eax, 1
        mov edi, 1
        syscall
        add rsp, 24
        ret
    twice: push rbx
        call fetch
        lea rax, [rax * 2]
        pop rbx
        ret
    outer: push rbx
        mov rbx, rdi
        call bump
        add rax, rbx
        pop rbx
        ret
    forgetful: push rbx
        call bump
        mov rax, rdi
        pop rbx
        ret
    point_x: movsxd rax, dword [rdi + Point.x]
        ret
"""


def test_registers_by_every_name(program):
    result = program.call("first", -2)
    assert (result.rax, result.eax, result.ah, result.al) == (2**64 - 2, 2**32 - 2, 255, 254)
    assert (result.signed.rax, result.signed.eax, result.signed.al) == (-2, -2, -2)


def test_arguments_past_six_go_on_the_stack(program):
    assert program.call("sum8", 1, 2, 4, 8, 16, 32, 256, 64).rax == 255
    assert program.call("sum8", 1, 2, 4, 8, 16, 32, 256, 64, 9, strict=True).rax == 255


def test_floats(program):
    assert program.call("scale", 1.5, 4, 0.25).f64 == 6.25
    assert program.call("halve", harness.f32(1.25)).f32 == 2.5
    assert program.call("ninth", *map(float, range(9))).f64 == 8
    assert program.call("nothing", xmm1=bytes(range(16))).xmm1 == bytes(range(16))


@pytest.mark.parametrize(
    "arguments",
    [
        (harness.i32(-3), 0.5, "text", harness.u32(2**32 - 1), harness.f32(2), -1),
        (bytearray(3), b"", 1.5),
        (1.5,) * 9,
        (harness.i32(1),) * 7,
    ],
)
def test_the_fast_path_passes_arguments_as_a_first_call_does(program, arguments):
    names = [*NAMES[:16], "rflags", *(f"ymm{number}" for number in range(16))]
    # A call with options of its own never takes the fast path, and the next one does not either.
    results = [program.call("nothing", *arguments, timeout=9)]
    results += [program.call("nothing", *arguments) for _ in range(2)]
    first, *others = ([getattr(result, name) for name in names] for result in results)
    assert others == [first, first]


def test_buffers_are_copied_back(program):
    target, words = bytearray(4), array.array("I", [0, 0])
    result = program.call("copy", target, "hé", 4)
    assert target == "hé\0".encode()
    assert result.rax == result.address_of(target) + 4
    program.call("copy", words, b"\1\0\0\0\2\0\0\0", 8)
    assert list(words) == [1, 2]


def test_a_large_buffer_and_then_a_small_one(program):
    for size in (5 << 20, 1, 0):
        target = bytearray(size)
        program.call("copy", target, b"x" * size, size)
        assert target == b"x" * size


def test_flags_in_and_out(program):
    assert (program.call("compare", 1, 2).cf, program.call("compare", 2, 2).zf) == (True, True)
    assert [program.call("carry", cf=value).al for value in (False, True)] == [0, 1]


def test_the_upper_half_of_a_32_bit_argument_is_junk(program):
    for result in (program.call("first", harness.i32(-3)), program.call("first", edi=-3)):
        assert result.signed.eax == -3
        assert result.rax >> 32 not in (0, 0xFFFFFFFF)


def test_junk_follows_the_seed(loaded):
    junk = [harness.load(loaded.image.path, seed=s).call("first").rax for s in (1, 1, 2)]
    assert junk[0] == junk[1] != junk[2]


def test_streams(program):
    assert program.call("echo", stdin=b"\0\xffabc").stdout == b"\0\xffabc"
    assert program.call("echo").stdout == b""


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ([2**64], {}, "does not fit"),
        ([], {"al": 256}, "does not fit in al"),
        ([[1, 2]], {}, "a list of numbers cannot be an argument"),
        ([], {"rsp": 0}, "not a register"),
        ([], {"rxa": 0}, "not a register"),
    ],
)
def test_bad_arguments(program, arguments, keywords, message):
    with pytest.raises(harness.UsageError, match=message):
        program.call("first", *arguments, **keywords)
    assert program.call("first", 1).rax == 1


def test_wrong_names(program):
    with pytest.raises(harness.UnknownSymbol, match="did you mean bump"):
        program.call("bumb")
    with pytest.raises(harness.UsageError, match="not code"):
        program.call("counter")


def test_variables_have_the_shape_of_their_declarations(program):
    assert [program[name] for name in ("counter", "flag", "small", "LIMIT")] == [5, 200, -1, -7]
    assert (program["primes"], program["rows"]) == ([2, 3], [1, 2])
    assert (program["greeting"], program["name"]) == (b"hi\0", bytes(8))


def test_variables_are_written(program):
    program["counter"], program["name"], program["primes"] = 41, "abc", [7, -1]
    program["primes"][0] += 1
    assert (program.call("bump").rax, program.string("name")) == (42, "abc")
    assert program.array("primes", "u32") == [8, 2**32 - 1]
    for name, value in (("flag", 256), ("name", "12345678"), ("primes", [1, 2, 3]), ("name", 1)):
        with pytest.raises(harness.UsageError):
            program[name] = value
    with pytest.raises(IndexError):
        program["primes"][2] = 0


def test_strucs(program):
    points = program.array("points", "Point")
    points[2] = {"x": -5, "tag": b"far"}
    assert len(points) == 3
    assert points[2].as_dict() == {"x": -5, "y": 0, "tag": b"far".ljust(10, b"\0")}
    assert program.call("point_x", points[2]).signed.rax == -5
    own = program.struct(program.allocate(program["Point_size"]), "Point")
    own.x = 9
    assert program.call("point_x", own).rax == 9
    with pytest.raises(AttributeError, match="only x, y, tag"):
        own.z = 1


def test_snapshots(program):
    program.call("bump")
    saved = program.snapshot()
    assert program.call("bump").rax == 7
    program.restore()
    assert program["counter"] == 5
    program.restore(saved)
    assert program.call("bump").rax == 7


def test_an_extern_is_replaced(program):
    with pytest.raises(harness.Crash, match="fetch, which no file defines"):
        program.call("twice", 1)
    fetch = program.replace("fetch", lambda text, esi: len(program.string(text)) + esi)
    assert program.call("twice", "abc", esi=-1).rax == 4
    assert program.call("twice", "abc", esi=1, strict=True).rax == 8
    assert [call[1] for call in fetch.calls] == [-1, 1]


def test_a_callee_is_replaced_for_a_while(program):
    with program.replace("bump", lambda: 100):
        assert program.call("outer", 1).rax == 101
        assert program.call("forgetful", 1).rax != 1
    assert program.call("outer", 1).rax == 7
    program.replace("bump", lambda: 100)
    program.restore()
    assert program.call("outer", 1).rax == 7


def test_an_error_in_a_replacement_comes_out(program):
    program.replace("bump", lambda: 1 // 0)
    with pytest.raises(ZeroDivisionError):
        program.call("outer", 1)
    assert program.call("first", 3).rax == 3


def test_a_call_is_counted(program):
    assert [program.count("outer", 1), program.count("nothing")] == [9, 1]


def test_a_call_is_traced(program):
    steps = list(program.trace("outer", 10))
    assert [step.instruction.mnemonic for step in steps] == (
        ["push", "mov", "call", "inc", "mov", "ret", "add", "pop", "ret"]
    )
    assert [(a.writes, a.address, a.value) for a in steps[3].accesses] == [
        (False, program.address("counter"), 5),
        (True, program.address("counter"), 6),
    ]
    assert steps[6].changes["rax"] == 16
    assert program.call("bump").rax == 7


def test_a_compiled_object_can_be_the_reference(tmp_path):
    code = "long pick(long n) { volatile long t[4] = {5, 6, 7, 8}; return t[n]; }"
    gcc = [
        need("gcc"),
        "-g",
        "-O1",
        "-fstack-protector-all",
        "-c",
        "-xc",
        "-",
        "-o",
        tmp_path / "c.o",
    ]
    subprocess.run(gcc, input=code, text=True, check=True)
    assert harness.load(tmp_path / "c.o").call("pick", 2).rax == 7


def test_a_live_array_is_passed_as_its_address(program):
    assert program.call("first", program["primes"]).rax == program.address("primes")


@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        (lambda p: p.write("name", 5), "5 is not bytes or text"),
        (lambda p: p.string(p.call("nothing")), "neither a name nor an address"),
        (lambda p: p.call("echo", stdin=5), "input is text or bytes"),
        (lambda p: p.allocate(-1), "cannot be allocated"),
        (lambda p: p.allocate(1 << 40), "cannot be allocated"),
        (lambda p: harness.load("baremetal", memory=64), "memory is in bytes"),
        (lambda p: harness.start(args=[1]), "1 is neither a str nor a path"),
        (lambda p: harness.load(), "no program was named"),
    ],
)
def test_a_slip_in_the_python_is_named(program, slip, cause):
    with pytest.raises(harness.UsageError, match=cause):
        slip(program)
    assert program.call("echo", stdin="ok", timeout=None).stdout == b"ok"
