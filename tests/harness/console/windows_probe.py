"""Checks the Windows console from the inside, while tests/test_windows.py types at it."""

import ctypes
import msvcrt
from ctypes.wintypes import DWORD, HANDLE, SMALL_RECT

from harness.console import host_console, win32
from harness.console.base import FRAME, SECOND, STDOUT

HANDLES = [msvcrt.get_osfhandle(stream) for stream in range(3)]


def modes():
    return [win32.console_mode(handle) for handle in HANDLES]


def prompt(text):
    console.readable()  # Wine takes over the terminal at the first look
    for byte in f"{text}\r\n".encode():
        assert console.write(STDOUT, bytes([byte])) == 1


def typed(expected):
    received, deadline = b"", console.now() + 30 * SECOND
    while len(received) < len(expected) and console.now() < deadline:
        console.wait(deadline, True, None)
        received += console.read(3) or b""
    assert received == expected, received


def arrives(kind, **event):
    """Put a record in the console's input, as a keyboard or a mouse would."""
    record = win32.InputRecord(kind)
    for name, value in event.items():
        setattr(record.event, name, value)
    write = ctypes.windll.kernel32.WriteConsoleInputW
    assert write(HANDLE(HANDLES[0]), ctypes.byref(record), 1, ctypes.byref(DWORD()))


def signalled(name):
    deadline = console.now() + 30 * SECOND
    while not console.signals and console.now() < deadline:
        console.wait(deadline, False, None)
    assert console.signals == [name], console.signals
    console.signals.clear()


before = modes()
console = host_console()
assert console.terminals == (True, True, True)
assert console.size() == (100, 30)
assert modes()[0] == before[0]

start = console.now()
console.wait(start + FRAME, False, None)
assert console.now() - start > FRAME // 2

console.take_keyboard()
console.set_newlines(False)
assert modes()[0] & 0x207 == 0x200 and modes()[1] & 0xD == 0xD
assert console.read(1) is None
prompt("é▓ type")
typed("aé\r\x7f\x1b[A.".encode())

console.write(STDOUT, b"\x1b[>15u\x1b[?u")
assert modes()[0] & 0x207 == 0
typed(b"\x1b[?0u")
prompt("hold")
typed(b"W\x1b[1;2D")  # Wine makes up a release for each press

arrives(win32.KEY_EVENT, key=win32.KeyRecord(True, 1, ord("W"), 0x11, ord("w"), 0))
typed(b"\x1b[119;1:1u")
arrives(win32.KEY_EVENT, key=win32.KeyRecord(False, 1, ord("W"), 0x11, ord("w"), 0))
typed(b"\x1b[119;1:3u")

console.write(STDOUT, b"\x1b[?1003h\x1b[?1006h")
assert modes()[0] & (win32.MOUSE_INPUT | win32.QUICK_EDIT) == win32.MOUSE_INPUT
arrives(win32.MOUSE_EVENT, mouse=win32.MouseRecord((7, 3), 2, 0, 0))
typed(b"\x1b[<2;8;4M")

prompt("interrupt")
signalled("INT")  # Wine makes Ctrl-C a signal in any mode

smaller = ctypes.byref(SMALL_RECT(0, 0, 79, 23))
assert ctypes.windll.kernel32.SetConsoleWindowInfo(HANDLE(HANDLES[STDOUT]), True, smaller)
signalled("WINCH")
assert console.size() == (80, 24)

console.close()
assert modes() == before
