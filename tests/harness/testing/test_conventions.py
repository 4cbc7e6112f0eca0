"""Arguments and results in both conventions, against what a C compiler makes of them."""

import ctypes
from ctypes import POINTER, Structure, c_char_p, c_double, c_float, c_int32, c_int64, c_uint8
from itertools import pairwise

import numpy as np
import pytest

import harness
from harness import by_value, f32, i32
from tests.support.programs import marked_line, source

SOURCE_NAME = "p.c"
LOAD_OPTIONS = {"cflags": "-O1 -mavx2"}
TYPES = """
    typedef struct { int a, b; } Ints;
    typedef struct { float x, y, z; } Floats;
    typedef struct { double real; long whole; } Mixed;
    typedef struct { float real; int whole; } Shared;
    typedef struct { unsigned char bytes[3]; } Odd;
    typedef struct { long a, b, c; } Large;
    typedef struct { const char *text; long length; } Slice;
    typedef struct Node { struct Node *next; int value; } Node;
    typedef struct { unsigned char *planes[2]; int size; } Picture;
    typedef float V8 __attribute__((vector_size(32)));
    typedef float V4 __attribute__((vector_size(16)));
"""
BOTH = """
    ABI double NAME(mix)(int a, double b, long c, float d, int e, double f, long g, long h, long i)
        { return a + b + c + d + e + f + g - h * i; }
    ABI Ints NAME(ints)(Ints v, int n) { v.a += n; v.b *= n; return v; }
    ABI Floats NAME(floats)(Floats v, int n) { v.x += n; v.z *= n; return v; }
    ABI Mixed NAME(mixed)(Mixed v, int n) { v.real += n; v.whole *= n; return v; }
    ABI Shared NAME(shared)(Shared v, int n) { v.real += n; v.whole *= n; return v; }
    ABI Odd NAME(odd)(Odd v, int n) { v.bytes[0] += n; v.bytes[2] *= n; return v; }
    ABI Large NAME(large)(Large v, int n) { v.a += n; v.c *= n; return v; }
    ABI long NAME(crowded)(long a, long b, long c, long d, long e, Slice s, long f)
        { return s.text[s.length] + f; }
    ABI V4 NAME(add4)(V4 a, V4 b) { return a + b; }
    ABI double NAME(apply)(double (ABI *f)(int, double, long, long, long, long, long, float), int n)
        { return n * f(-n, 0.5, 1, 2, 3, 4, 5, 0.25f); }
"""
ROUTINES = f"""{TYPES}
    #define ABI
    #define NAME(name) name##_sysv
    {BOTH}
    #undef ABI
    #undef NAME
    #define ABI __attribute__((ms_abi))
    #define NAME(name) name##_win64
    {BOTH}
    V8 add8(V8 a, V8 b) {{ return a + b; }}
    Node *reverse(Node **head) {{
        Node *done = 0;
        while (*head) {{ Node *n = *head; *head = n->next; n->next = done; done = n; n->value++; }}
        return *head = done;
    }}
    void fill(Picture *p)
        {{ for (int i = 0; i < p->size; i++) p->planes[1][i] = p->planes[0][i] + 1; }}
    void point(Slice *s, const char *text) {{ s->text = text ? text + 1 : "mine"; }}
    long (*handler)(long);
    void remember(long (*f)(long)) {{ handler = f; }}
    long fire(long n) {{ return handler(n) + 1; }}
"""


def structure(**fields):
    return type("S", (Structure,), {"_fields_": list(fields.items())})


Slice = structure(text=c_char_p, length=c_int64)
Picture = structure(planes=POINTER(c_uint8) * 2, size=c_int32)


class Node(Structure):
    pass


Node._fields_ = [("next", POINTER(Node)), ("value", c_int32)]

#: Each routine adds 2 to the first number, and doubles the last.
STRUCTURES = {
    "ints": (structure(a=c_int32, b=c_int32), (1, -5), (3, -10)),
    "floats": (structure(x=c_float, y=c_float, z=c_float), (1, 2, 4), (3, 2, 8)),
    "mixed": (structure(real=c_double, whole=c_int64), (0.5, 7), (2.5, 14)),
    "shared": (structure(real=c_float, whole=c_int32), (0.5, 7), (2.5, 14)),
    "odd": (structure(bytes=c_uint8 * 3), ((1, 2, 4),), ((3, 2, 8),)),
    "large": (structure(a=c_int64, b=c_int64, c=c_int64), (1, 2, 4), (3, 2, 8)),
}
both = pytest.mark.parametrize("abi", ["sysv", "win64"])


@both
def test_numbers_of_every_kind(program, abi):
    arguments = i32(-1), 0.5, 4, f32(0.25), i32(-16), 32.0, 64, 2, 3
    assert program.call(f"mix_{abi}", *arguments, abi=abi).f64 == 77.75


@both
@pytest.mark.parametrize("name", STRUCTURES)
def test_a_structure_by_value_and_as_the_result(program, name, abi):
    kind, before, after = STRUCTURES[name]
    value = kind(*before)
    result = program.call(f"{name}_{abi}", by_value(value), i32(2), abi=abi, returns=kind)
    assert bytes(result.value) == bytes(kind(*after))
    assert bytes(value) == bytes(kind(*before))


@both
def test_a_structure_with_a_pointer_when_the_registers_run_out(program, abi):
    argument = by_value(Slice(b"abc", 2))
    assert program.call(f"crowded_{abi}", 0, 0, 0, 0, 0, argument, 100, abi=abi).rax == 199


@both
def test_vectors(program, abi):
    four = harness.vector(np.arange(4, dtype=np.float32))
    result = program.call(f"add4_{abi}", four, four, abi=abi)
    assert np.frombuffer(result.xmm0, np.float32).tolist() == [0, 2, 4, 6]


def test_ymm_registers(program):
    eight = np.arange(8, dtype=np.float32)
    result = program.call(
        "add8", harness.vector(eight), ymm1=eight, ymm15=bytes(range(32)), strict=True
    )
    assert (np.frombuffer(result.ymm0, np.float32) == 2 * eight).all()
    assert (result.ymm15, result.xmm15) == (bytes(range(32)), bytes(range(16)))


@both
def test_a_callback(program, abi):
    def function(a: i32, b: float, c, d, e, f, g, h: f32):
        return a + b + (c + d + e + f) * g + h

    assert program.call(f"apply_{abi}", function, i32(2), abi=abi, strict=True).f64 == 97.5


def test_a_callback_lasts_for_one_call_unless_it_is_kept(program):
    program.call("remember", lambda n: n)
    with pytest.raises(harness.Crash, match="callback of an earlier call"):
        program.call("fire", 1)
    with pytest.raises(ZeroDivisionError):
        program.call("apply_sysv", lambda: 1 / 0, 1)
    program.call("remember", program.callback(lambda n: 10 * n))
    with pytest.raises(harness.UnknownSymbol):
        program.call("missing")
    assert program.call("fire", 4).rax == 41


def test_a_linked_list_comes_back_linked(program):
    nodes = [Node(None, value) for value in range(100)]
    for node, following in pairwise(nodes):
        node.next = ctypes.pointer(following)
    head = ctypes.pointer(nodes[0])
    program.call("reverse", ctypes.byref(head))
    values = []
    while head:
        values.append(head.contents.value)
        head = head.contents.next
    assert values == list(range(100, 0, -1))


def test_a_structure_that_points_to_arrays(program):
    planes = np.arange(8, dtype=np.uint8).reshape(2, 4)
    picture = Picture(tuple((c_uint8 * 4).from_buffer(plane) for plane in planes), 4)
    for argument in (picture, ctypes.byref(picture), ctypes.pointer(picture)):
        planes[1] = 0
        program.call("fill", argument)
        assert planes[1].tolist() == [1, 2, 3, 4]
    picture.size = 5
    with pytest.raises(harness.BufferOverrun, match="reached through argument 1"):
        program.call("fill", picture)


def test_python_is_never_left_with_a_pointer_that_it_cannot_follow(program):
    piece = Slice()
    program.call("point", piece, "hello")
    assert piece.text == b"ello"
    with pytest.raises(harness.UsageError, match="Python cannot follow"):
        program.call("point", piece, None)
    assert piece.text == b"ello"
    unknown = np.zeros(4, np.uint8).ctypes.data_as(POINTER(c_uint8))
    with pytest.raises(harness.UsageError, match="size is unknown"):
        program.call("fill", Picture((unknown, unknown), 4))


WIN64 = {
    "rsi": ("xor esi, esi ; !", "xor r10d, r10d"),
    "xmm6": ("pxor xmm6, xmm6 ; !", "pxor xmm5, xmm5\nvzeroupper"),
    "xmm15": (
        "movd xmm15, eax ; !",
        "movups [rsp + 8], xmm15\nmovd xmm15, eax\nmovups xmm15, [rsp + 8]",
    ),
    "home space": ("mov [rsp + 40], rcx ; !", "mov [rsp + 32], r9"),
}


def test_vzeroall_is_blamed_for_the_saved_registers_of_win64(tmp_path):
    program = harness.load(source(tmp_path, "f: vzeroall\nret"), abi="win64")
    with pytest.raises(harness.RegisterClobbered, match=r"(?s)changed xmm6.*\n    f: vzeroall"):
        program.call("f")


@pytest.mark.parametrize("name", WIN64)
def test_the_rules_of_win64(tmp_path, name):
    broken, sound = WIN64[name]
    path = source(tmp_path, f"broken: nop\n{broken}\nret\nsound: {sound}\nret")
    program = harness.load(path, abi="win64")
    program.call("sound", strict=True)
    with pytest.raises(harness.RuleViolation, match=name) as caught:
        program.call("broken")
    assert marked_line(path) in str(caught.value)
    if name != "home space":
        program.call("broken", abi="sysv")
        program.call("broken", clobbers=name)
