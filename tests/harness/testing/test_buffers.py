"""Buffers of any shape as arguments, the fences around them, and blocks from `allocate`."""

import array
import random

import numpy as np
import pytest

import harness
from harness import BufferOverrun, buffer
from harness.testing import blocks, heap

ROUTINES = """
    nothing: ret
    first: mov rax, rdi
        ret
    peek: movzx eax, byte [rdi + rsi]
        ret
    poke: not byte [rdi + rsi]
        ret
    rewrite: or byte [rdi + rsi], 0
        ret
    copy: mov rcx, rdx
        rep movsb
        ret
    ; Inverts `r8` rows of `r9` bytes. rsi is the stride of rows, and rdx that of columns.
    invert: test r8, r8
        jz .done
        mov rax, rdi
        mov rcx, r9
        jrcxz .done
    .byte: not byte [rax]
        add rax, rdx
        loop .byte
        add rdi, rsi
        dec r8
        jmp invert
    .done: ret
    length: mov rax, rdi                ; strlen with aligned loads
        and rax, -16
        mov ecx, edi
        and ecx, 15
        pxor xmm0, xmm0
        pcmpeqb xmm0, [rax]
        pmovmskb edx, xmm0
        shr edx, cl
        shl edx, cl
    .next: bsf edx, edx
        jnz .found
        add rax, 16
        pxor xmm0, xmm0
        pcmpeqb xmm0, [rax]
        pmovmskb edx, xmm0
        jmp .next
    .found: add rax, rdx
        sub rax, rdi
        ret
    last_of_block: mov rax, rdi         ; right only if the terminator ends a 16-byte block
        or rax, 15
        sub rax, rdi
        ret
    initials: xor eax, eax              ; the sum of the first bytes of a null-ended list
    .next: mov rcx, [rdi]
        jrcxz .done
        movzx edx, byte [rcx]
        add eax, edx
        add rdi, 8
        jmp .next
    .done: ret
    swap: mov rax, [rdi]
        xchg rax, [rdi + 8]
        mov [rdi], rax
        ret
    poke_item: mov rax, [rdi + rsi * 8]
        not byte [rax + rdx]
        ret
    load_aligned: movaps xmm0, [rdi + rsi]
        ret
    store_masked: pcmpeqd xmm0, xmm0
        vpmaskmovd [rdi], xmm0, xmm0
        ret
    read_into: mov rdx, rsi
        mov rsi, rdi
        xor edi, edi
        xor eax, eax
        syscall
        ret
"""


def invert(program, argument, shape, strides, **options):
    return program.call("invert", argument, *strides, 0, *shape, **options)


def test_numpy_arrays_and_scalars(program):
    target, values = np.zeros(3, np.float32), np.array([1.5, 2, 3], np.float32)
    program.call("copy", target, values, np.int32(12))
    assert target.tolist() == [1.5, 2, 3]
    assert program.call("nothing", np.float32(0.5)).f32 == 0.5
    assert program.call("peek", np.array([7], np.uint8), np.False_).rax == 7
    with pytest.raises(harness.UsageError, match="a list of numbers"):
        program.call("first", list(values))
    with pytest.raises(harness.UsageError, match="Python objects"):
        program.call("first", np.array([None]))


@pytest.mark.parametrize("seed", range(15))
def test_any_view_changes_as_numpy_changes_it(program, seed):
    choose = random.Random(seed)
    whole = np.random.default_rng(seed).integers(256, size=(9, 40), dtype=np.uint8)
    whole = np.asfortranarray(whole) if seed % 3 == 0 else whole
    expected = whole.copy()
    index = tuple(
        slice(*sorted(choose.sample(range(size + 1), 2)), choose.choice([1, 1, 2, 3]))
        for size in whole.shape
    )
    flips = tuple(slice(None, None, choose.choice([1, -1])) for _ in range(2))
    view = whole[index][flips].T if seed % 2 else whole[index][flips]
    expected[index] = ~expected[index]
    invert(program, view, view.shape, view.strides, strict=seed % 5 == 0)
    assert (whole == expected).all()

    placed = buffer(view, stride=(view.shape[1] + choose.randrange(9)) * choose.choice([1, -1]))
    invert(program, placed, view.shape, (placed.stride, 1), strict=seed % 5 == 0)
    expected[index] = ~expected[index]
    assert (whole == expected).all()


def test_views_of_one_buffer_keep_their_places(program):
    data = bytearray(b"abcdefgh")
    left, right = memoryview(data)[:6], np.frombuffer(data, np.uint8)[2:]
    result = program.call("copy", right, left, 6)
    assert result.address_of(right) - result.address_of(left) == 2
    assert data == b"abababab"


def test_a_view_may_read_its_owner_but_not_write_it(program):
    data = bytearray(b"abcdefgh")
    view = memoryview(data)[3:5]
    assert [program.call("peek", view, at, strict=True).al for at in (-1, 4)] == list(b"ch")
    for at, where in ((-1, "1 byte before the start"), (2, "the first byte past the end")):
        with pytest.raises(BufferOverrun, match=f"{where} of the view of argument 1"):
            program.call("poke", view, at)
    with pytest.raises(BufferOverrun, match="a gap in the view"):
        program.call("poke", memoryview(data)[::2], 1)
    with pytest.raises(BufferOverrun, match="which has 8 bytes"):
        program.call("peek", view, 5)
    assert data == b"abcdefgh"
    program.call("poke", view, -1, data)  # The whole of it is an argument too.
    assert data[2] == ord("c") ^ 255


def test_only_the_surroundings_of_a_view_are_copied(program, monkeypatch):
    monkeypatch.setattr(blocks, "SURROUNDINGS", 4096)
    data = np.arange(100_000, dtype=np.uint8)
    assert program.call("peek", data[50_000:50_004], -4096).al == data[50_000 - 4096]
    result = program.call("poke", view := data[50_000:50_004], 3)
    assert data[50_003] == 50_003 % 256 ^ 255
    assert (result.address_of(view) + 50_000) % 4096 == 0
    with pytest.raises(BufferOverrun):
        program.call("peek", view, 40_000)


def test_what_is_read_only_stays_as_it_is(program):
    frozen = np.zeros(4, np.uint8)
    frozen.flags.writeable = False
    text = b"text"
    for argument in (frozen, frozen[1:], buffer(frozen), text, memoryview(text)[1:], buffer(text)):
        program.call("poke", argument, 0)
    assert (frozen.tolist(), text) == ([0] * 4, "text".encode("ascii"))


def test_repeated_calls_with_plain_buffers_are_checked_too(program):
    data = bytearray(b"ab")
    for expected in (b"\x9eb", b"ab", b"\x9eb"):
        assert program.call("poke", data, 0, data).rdx == program.call("first", data).rax
        assert data == expected
    with pytest.raises(BufferOverrun, match="2 bytes before the start of argument 1"):
        program.call("poke", data, -2)


def test_repeated_calls_copy_an_array_back(program):
    values = array.array("H", [0, 0])
    for expected in (0xFF00, 0, 0xFF00):
        program.call("poke", values, 3)
        assert list(values) == [0, expected]
    with pytest.raises(BufferOverrun, match="1 byte before the start of argument 1"):
        program.call("poke", array.array("H"), -1)


def test_a_buffer_can_be_resized_after_a_call(program):
    data = bytearray(b"ab")
    result = program.call("poke", data, 0)
    data += b"c"
    assert result.address_of(data) % 4096 == 4094


@pytest.mark.parametrize(
    ("at", "where"),
    [
        (-1, "1 byte before the start of argument 1"),
        (-3000, "3,000 bytes before the start"),
        (5, "the first byte past the end of row 0"),
        (15, "2 bytes past the end of row 1"),
        (21, "the first byte past the end of argument 1"),
    ],
)
def test_the_fences_of_a_buffer_with_rows(program, at, where):
    image = buffer(np.zeros((3, 5), np.uint8), stride=8, align=32, offset=3)
    assert program.call("first", image).rax % 32 == 3
    program.call("peek", image, at)
    program.call("rewrite", image, at)
    for routine, strict in (("poke", False), ("peek", True), ("rewrite", True)):
        with pytest.raises(BufferOverrun, match=where) as caught:
            program.call(routine, image, at, strict=strict)
        assert f"  at {routine} " in str(caught.value)
    program.call("poke", image, 20, strict=True)
    assert image.data[2, 4] == 255


def test_a_copy_from_one_fence_into_another_is_caught(program):
    target, source = (buffer(bytearray(8), align=64) for _ in range(2))
    with pytest.raises(BufferOverrun):
        program.call("copy", target, source, 9)


def test_a_pointer_into_a_padded_plane(program):
    plane = buffer(np.arange(12, dtype=np.uint16).reshape(3, 4), stride=64)
    assert program.call("peek", plane.at(1, 2), -66, strict=True).al == 1
    with pytest.raises(harness.UsageError, match="no item"):
        plane.at(9)


def test_each_alignment(program):
    assert program.call("last_of_block", "hello").rax == 5
    assert len({program.call("last_of_block", s).rax for s in harness.alignments("hello")}) == 16
    assert {program.call("length", s, strict=True).rax for s in harness.alignments("hello")} == {5}
    words = harness.alignments(array.array("I", [1]), align=16)
    assert [program.call("first", each).rax % 16 for each in words] == [0, 4, 8, 12]


def test_a_misaligned_load_is_explained_for_each_kind_of_buffer(program):
    whole = np.zeros(36, np.uint8)
    kinds = [bytes(36), bytearray(36), "a" * 35, whole, whole[16:], buffer(whole), ["a"] * 4]
    for argument in kinds:
        with pytest.raises(harness.Crash, match=r"Pass harness.buffer\(data, align=16\)"):
            program.call("load_aligned", argument, 1)


def test_only_text_may_be_read_past_its_end_by_an_aligned_load(program):
    program.call("load_aligned", buffer(bytes(12), align=16), 0, strict=True)
    numbers = buffer(np.zeros(3, np.int32), align=16)
    with pytest.raises(BufferOverrun, match="reads 16 bytes, reaching the first byte past"):
        program.call("load_aligned", numbers, 0, strict=True)


def test_a_masked_store_past_the_end_is_blamed(program):
    with pytest.raises(BufferOverrun, match=r"vpmaskmovd \[rdi\]"):
        program.call("store_masked", buffer(bytearray(12), align=16))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stride": 3}, "too small for rows of 4 bytes"),
        ({"stride": (8, 1, 1)}, "too many"),
        ({"stride": 4.5}, "whole number"),
        ({"align": 48}, "power of two"),
    ],
)
def test_an_impossible_layout_is_refused(options, message):
    with pytest.raises(harness.UsageError, match=message):
        buffer(np.zeros((2, 4), np.uint8), **options)


def test_lists_of_strings_and_of_planes(program):
    assert program.call("initials", ("a", b"b", bytearray(b"c"))).rax == sum(b"abc")
    assert program.call("initials", []).rax == 0
    words = ["one", "two"]
    program.call("swap", words)
    assert words == ["two", "one"]
    planes = [bytearray(3) for _ in range(3000)]
    program.call("poke_item", planes, 2999, 2)
    assert planes[-1] == b"\0\0\xff"
    for item in (1, 2000):
        with pytest.raises(BufferOverrun, match=f"past the end of item {item} of argument 1"):
            program.call("poke_item", planes, item, 3)


def test_the_fences_of_allocated_blocks(program):
    addresses = [program.allocate(16) for _ in range(3000)]
    assert not any(address % 16 for address in addresses)
    for number, at, where in ((1, -1, "before the start"), (3000, 16, "past the end")):
        for routine, strict in (("poke", False), ("peek", True)):
            with pytest.raises(BufferOverrun, match=f"{where} of block {number:,} from"):
                program.call(routine, addresses[number - 1], at, strict=strict)
            program.call("poke", addresses[number - 1], 15, strict=strict)
    with pytest.raises(BufferOverrun, match="block 2,001"):
        program.call("read_into", addresses[2000], 17, stdin=bytes(17))
    with pytest.raises(harness.Error, match="no such memory"):
        program.write(addresses[2000], bytes(17))
    assert program.allocate(b"x", align=256) % 256 == 0
    assert program.read(program.allocate(np.arange(2, dtype="<u2")), 4) == b"\0\0\1\0"


def test_blocks_come_and_go_with_snapshots(program):
    kept = program.allocate(b"kept")
    saved = program.snapshot()
    program.restore()
    program.call("poke", program.allocate(100), 50, strict=True)
    program.restore(saved)
    assert program.call("peek", kept, 0, strict=True).al == ord("k")
    with pytest.raises(BufferOverrun):
        program.call("peek", kept, -50, strict=True)


@pytest.mark.parametrize("count", [22_000, pytest.param(1_000_000, marks=pytest.mark.exhaustive)])
def test_very_many_blocks_fit(program, count):
    """Even the smaller count fills the journal of changes, so that the history is restarted."""
    addresses = [program.allocate(16) for _ in range(count)]
    program.call("poke", addresses[-1], 15)
    with pytest.raises(BufferOverrun, match=f"block {count // 2 + 1:,} "):
        program.call("poke", addresses[count // 2], 16)


@pytest.mark.parametrize("count", [1, heap.FEW_BLOCKS + 1])
def test_the_fast_path_checks_the_fences_of_blocks(program, count):
    program.call("nothing")
    for _ in range(2):
        address = [program.allocate(8, align=64) for _ in range(count)][-1]
        for offset in (-1, 8):
            program.call("poke", address, 7)
            with pytest.raises(BufferOverrun, match="from allocate"):
                program.call("poke", address, offset)


def test_an_undefined_extern_can_be_given_its_bytes(tmp_path):
    (path := tmp_path / "p.asm").write_text("extern limit\nf: mov eax, [limit]\nret")
    program = harness.load(path)
    with pytest.raises(harness.Crash, match="the variable limit, which no file defines"):
        program.call("f")
    with pytest.raises(harness.UsageError, match="no file defines"):
        program["limit"]
    program.write("limit", b"\7\0\0\0")
    assert program.call("f").rax == 7
