"""Strings and UTF-8, against Python's own. Each buffer is as small as it may be."""

import itertools

import pytest

import harness

EDGES = [1, 0x7F, 0x80, 0x7FF, 0x800, 0xD7FF, 0xE000, 0xFFFF, 0x10000, 0x10FFFF]


@pytest.fixture(scope="module")
def lib():
    return harness.load("baremetal", strict=True)


@pytest.mark.parametrize("value", [0, 9, 10, 99, 100, 1 << 32, 1 << 63, (1 << 64) - 1])
def test_int_to_ascii(lib, value):
    buffer = bytearray(len(str(value)))
    assert lib.call("int_to_ascii", buffer, rax=value).rax == len(buffer)
    assert buffer.decode() == str(value)


@pytest.mark.parametrize(("value", "width"), [(0, 3), (7, 2), (42, 2), (1234, 2), (5, 0)])
def test_int_to_padded(lib, value, width):
    expected = str(value).zfill(width)
    result = lib.call("int_to_padded", lib.address("message"), width, rax=value)
    assert lib.read("message", result.rax).decode() == expected
    assert result.rdi == lib.address("message") + len(expected)


def test_appending_goes_on_from_the_zero_byte(lib):
    at = lib.address("message")
    for part in b"one\0", b"\0", b" two\0":
        at = lib.call("string_append", at, part).rdi
    assert lib.string("message") == "one two"


def test_length_and_equality(lib):
    words = [b"", b"a", b"ab", b"ac", b"\xff"]
    for one, other in itertools.product(words, words):
        assert lib.call("string_length", one + b"\0").rax == len(one)
        assert lib.call("string_equal", one + b"\0", other + b"\0").eax == (one == other)


@pytest.mark.parametrize("code", EDGES)
def test_utf8_encode(lib, code):
    expected = chr(code).encode()
    end = lib.call("utf8_encode", lib.address("message"), rax=code).rdi
    assert lib.read("message", end - lib.address("message")) == expected


def test_utf8_decode_takes_what_python_takes_and_else_one_byte(lib):
    leads = [0x41, 0x80, 0xBF, 0xC0, 0xC1, 0xC2, 0xDF, 0xE0, 0xED, 0xEF, 0xF0, 0xF4, 0xF5, 0xF8]
    seconds = [0, 0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0]
    for lead, second, rest in itertools.product(leads, seconds, [b"", b"\xbf", b"\x80\xbf"]):
        data = bytes([lead, second]) + rest
        first = data.decode(errors="surrogateescape")[0]
        expected = (lead, 1) if "\udc80" <= first <= "\udcff" else (ord(first), len(first.encode()))
        lib.write("message", data + b"\0")
        result = lib.call("utf8_decode", rsi=lib.address("message"))
        assert (result.eax, result.rsi - lib.address("message")) == expected, data
