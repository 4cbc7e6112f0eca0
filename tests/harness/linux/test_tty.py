"""The line discipline, held against a real pty."""

import termios

import pytest

import harness
from tests.support.differential import native_only
from tests.support.pty import Terminal

pytestmark = native_only

KEYS = termios.ICRNL | termios.IXON | 0x4000  # IUTF8
COOKED = 0x8A3B


def case(typed, reads=1, keys=KEYS, local=COOKED, least=1, patience=0):
    return pytest.param(typed, [str(n) for n in (keys, local, least, patience, reads)])


@pytest.mark.parametrize(
    ("typed", "arguments"),
    [
        case("plain\r"),
        case("ab\x7f\x7f\x7fc\r"),
        case("é€\x7fx\x1b\x7f\x01\r"),
        case("a\tb\t\x7f\x7f\x7f\r"),
        case("one two_2, \x17three\r"),
        case("gone\tä\x15kept\r"),
        case("a\x16\x03\x16\x7fb\x12\r"),
        case("part\x04"),
        case("\x04"),
        case("a\x13b\x11\r"),
        case("x" * 5000 + "\r", local=COOKED & ~termios.ECHO),
        case("secret\x7f\r", local=COOKED & ~termios.ECHO | termios.ECHONL),
        case("ab\x7f\x15c\x01\r", local=COOKED & ~(termios.ECHOE | termios.ECHOCTL)),
        case("a\x17\x03\r\n", keys=0, local=COOKED & ~(termios.IEXTEN | termios.ISIG)),
        case("a\rb\n", keys=termios.IGNCR),
        case("\x7f\r\x04", local=COOKED & ~termios.ICANON, least=3),
        case("a", local=0, least=5, patience=1),
        case("", local=0, least=0, patience=1),
        case("", local=0, least=0),
    ],
)
def test_typing(typed, arguments, compiled):
    program = compiled("terminal.c", "musl-gcc")
    with Terminal([program, *arguments]) as native:
        native.until(lambda: b">" in native.output)
        native.send(typed)
        assert native.wait() == 0
    with harness.start(program, arguments) as emulated:
        emulated.step(1)
        emulated.send(typed.encode())
        emulated.step(30)
        assert (emulated.status, emulated.output) == (0, native.output)


@pytest.mark.parametrize(("key", "number"), [("\x03", 2), ("\x1c", 3), ("\x1a", 20)])
def test_a_signal_key_discards_the_line(key, number, compiled):
    arguments = [str(n) for n in (KEYS, COOKED, 1, 0, 1)]
    steps = [("lost", b"lost"), (key, b"(signal %d)" % number), ("kept\r", b"]")]
    program = compiled("terminal.c", "musl-gcc")
    with Terminal([program, *arguments]) as native, harness.start(program, arguments) as emulated:
        native.until(lambda: b">" in native.output)
        emulated.step(1)
        for typed, shown in steps:
            native.send(typed)
            native.until(lambda shown=shown: shown in native.output)
            emulated.send(typed.encode())
            emulated.step(2)
        echo = b"^%c" % (ord(key) + 64)  # Linux lets the handler race with it.
        assert emulated.output.replace(echo, b"") == native.output.replace(echo, b"")
        assert echo in emulated.output
