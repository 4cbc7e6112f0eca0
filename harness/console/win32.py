"""The parts of the Windows API that the console needs."""

import ctypes
import sys
from ctypes import POINTER, Structure, Union
from ctypes.wintypes import BOOL, DWORD, HANDLE, LARGE_INTEGER, LPVOID, SHORT, SMALL_RECT, WORD

assert sys.platform == "win32"

# Input modes.
PROCESSED_INPUT, LINE_INPUT, ECHO_INPUT, WINDOW_INPUT, VT_INPUT = 1, 2, 4, 8, 0x200
MOUSE_INPUT, QUICK_EDIT, EXTENDED_FLAGS = 0x10, 0x40, 0x80  # the last lets QUICK_EDIT be changed
# Output modes.
PROCESSED_OUTPUT, VT_OUTPUT, NO_AUTO_RETURN = 1, 4, 8

KEY_EVENT, MOUSE_EVENT, FOCUS_EVENT = 1, 2, 0x10
CTRL_C_EVENT, CTRL_BREAK_EVENT = 0, 1
FILE_TYPE_PIPE = 3
HIGH_RESOLUTION_TIMER, TIMER_ALL_ACCESS = 2, 0x1F0003
TIMER_UNIT = 100  # nanoseconds


class KeyRecord(Structure):
    """KEY_EVENT_RECORD."""

    _fields_ = (
        ("down", BOOL),
        ("repeats", WORD),
        ("virtual_key", WORD),
        ("scan_code", WORD),
        ("unit", WORD),  # the UTF-16 code unit that it types
        ("state", DWORD),
    )


class MouseRecord(Structure):
    """MOUSE_EVENT_RECORD."""

    _fields_ = (("position", SHORT * 2), ("buttons", DWORD), ("state", DWORD), ("flags", DWORD))


class _Event(Union):
    _fields_ = (("key", KeyRecord), ("mouse", MouseRecord), ("focused", BOOL))


class InputRecord(Structure):
    """INPUT_RECORD."""

    _fields_ = (("kind", WORD), ("event", _Event))


class ScreenInfo(Structure):
    """CONSOLE_SCREEN_BUFFER_INFO."""

    _fields_ = (
        ("size", SHORT * 2),
        ("cursor", SHORT * 2),
        ("attributes", WORD),
        ("window", SMALL_RECT),
        ("largest", SHORT * 2),
    )


ControlHandler = ctypes.WINFUNCTYPE(BOOL, DWORD)

kernel32 = ctypes.WinDLL("kernel32")
_COUNT = POINTER(DWORD)
for _name, _result, *_arguments in [
    ("CloseHandle", BOOL, HANDLE),
    ("CreateEventW", HANDLE, LPVOID, BOOL, BOOL, LPVOID),
    ("CreateWaitableTimerExW", HANDLE, LPVOID, LPVOID, DWORD, DWORD),
    ("GetConsoleMode", BOOL, HANDLE, _COUNT),
    ("GetConsoleScreenBufferInfo", BOOL, HANDLE, POINTER(ScreenInfo)),
    ("GetFileType", DWORD, HANDLE),
    ("GetNumberOfConsoleInputEvents", BOOL, HANDLE, _COUNT),
    ("PeekConsoleInputW", BOOL, HANDLE, POINTER(InputRecord), DWORD, _COUNT),
    ("PeekNamedPipe", BOOL, HANDLE, LPVOID, DWORD, _COUNT, _COUNT, _COUNT),
    ("ReadConsoleInputW", BOOL, HANDLE, POINTER(InputRecord), DWORD, _COUNT),
    ("SetConsoleCtrlHandler", BOOL, ControlHandler, BOOL),
    ("SetConsoleMode", BOOL, HANDLE, DWORD),
    ("SetEvent", BOOL, HANDLE),
    ("SetWaitableTimer", BOOL, HANDLE, POINTER(LARGE_INTEGER), DWORD, LPVOID, LPVOID, BOOL),
    ("WaitForMultipleObjects", DWORD, DWORD, POINTER(HANDLE), BOOL, DWORD),
    ("WriteConsoleW", BOOL, HANDLE, LPVOID, DWORD, _COUNT, LPVOID),
]:
    _function = getattr(kernel32, str(_name))
    _function.restype, _function.argtypes = _result, _arguments


def console_mode(handle: int) -> int | None:
    """None if the handle is not a console. `isatty` cannot tell, as it is true for NUL too."""
    mode = DWORD()
    return mode.value if kernel32.GetConsoleMode(handle, mode) else None


def window_size(handle: int) -> tuple[int, int]:
    info = ScreenInfo()
    if not kernel32.GetConsoleScreenBufferInfo(handle, info):
        return 0, 0
    return info.window.Right - info.window.Left + 1, info.window.Bottom - info.window.Top + 1


def window_corner(handle: int) -> tuple[int, int]:
    """The column and row of the console's buffer that the window begins at."""
    info = ScreenInfo()
    kernel32.GetConsoleScreenBufferInfo(handle, info)
    return info.window.Left, info.window.Top


def read_records(handle: int) -> list[InputRecord] | None:
    """All the input that is waiting, or None if the console is gone."""
    count = DWORD()
    # Wine reads its terminal only once a program has peeked, and counting the events is not enough.
    kernel32.PeekConsoleInputW(handle, InputRecord(), 1, count)
    if not kernel32.GetNumberOfConsoleInputEvents(handle, count):
        return None
    records = (InputRecord * count.value)()
    if count.value and not kernel32.ReadConsoleInputW(handle, records, count.value, count):
        return None
    return list(records[: count.value])


def write_text(handle: int, text: str) -> bool:
    """Write in UTF-16, so that the console's code page does not matter."""
    units, count = text.encode("utf-16-le"), DWORD()
    while units:
        if not kernel32.WriteConsoleW(handle, units, len(units) // 2, count, None):
            return False
        units = units[2 * count.value :]
    return True


def would_block(handle: int) -> bool:
    """Whether the handle is a pipe that is open and empty."""
    if kernel32.GetFileType(handle) != FILE_TYPE_PIPE:
        return False
    waiting = DWORD()
    return bool(kernel32.PeekNamedPipe(handle, None, 0, None, waiting, None)) and not waiting.value


def create_timer() -> int:
    """A high-resolution timer, if Windows has them. An ordinary one is too coarse for 60 Hz."""
    create = kernel32.CreateWaitableTimerExW
    return int(
        create(None, None, HIGH_RESOLUTION_TIMER, TIMER_ALL_ACCESS)
        or create(None, None, 0, TIMER_ALL_ACCESS)
    )


def wait_for_any(handles: list[int], timer: int, nanoseconds: int) -> None:
    """Wait until one of the handles is signalled, or the time is up."""
    from_now = LARGE_INTEGER(-max(1, nanoseconds // TIMER_UNIT))  # A negative time is relative.
    kernel32.SetWaitableTimer(timer, from_now, 0, None, None, False)
    array = (HANDLE * (len(handles) + 1))(timer, *handles)
    milliseconds = nanoseconds // 1_000_000 + 100  # in case the timer fails
    kernel32.WaitForMultipleObjects(len(array), array, False, milliseconds)
