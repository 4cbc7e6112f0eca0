"""Which of the host's files a guest may use.

A name is walked here, a component and a link at a time, and the host is only ever given the
result. So neither `..` nor a link leads out, and a refusal does not tell whether a file exists.
"""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable
from fnmatch import fnmatchcase

from harness.binary.elf import printable
from harness.linux.numbers import Errno
from harness.linux.settings import Settings

#: What a guest wants with a name: to know of it, read it, write to it, or make or remove it.
LOOK, READ, WRITE, CHANGE = range(4)
MAX_LINKS, MAX_NAME = 40, 255
WINDOWS = os.name == "nt"

_MADE_UP = re.compile(r"/(dev/(?!shm(/|$))|proc/|sys/)")
_NO_FILE_ON_WINDOWS = re.compile(
    r"(con|prn|aux|nul|com[\d¹²³]|lpt[\d¹²³]|conin\$|conout\$) *(\..*)?"
    r'|.*([\0-\x1f:*?"<>|].*|[. ])',
    re.IGNORECASE | re.DOTALL,
)
#: A C library looks at these unasked, and does without them.
_PROBED = re.compile(
    r"(/private)?/etc/(localtime|TZ|nsswitch\.conf|ld\.so\.\w+|ld-musl-x86_64\.path|busybox\.conf)$"
    r"|(/usr)?/(lib|share)/(.*/)?(locale|zoneinfo|gconv)"
)


class Refusal(Errno):
    """EACCES, with a line for the user."""

    def __init__(self, note: str) -> None:
        super().__init__("EACCES", note and printable(note))


def is_made_up(path: str) -> bool:
    """Whether it is in /dev, /proc or /sys, of which the host's are never shown."""
    return bool(_MADE_UP.match(path))


def guest_name(path: str) -> str:
    """To the guest, `C:\\work` is `/C:/work` and `\\\\server\\share` is `/UNC/server/share`."""
    if not WINDOWS:
        return path
    path = re.sub(r"^\\\\(\?\\UNC\\)?", "UNC/", path)
    return "/" + path.replace("\\", "/").rstrip("/")


def within(path: str, folder: str) -> bool:
    path, folder = os.path.normcase(path), os.path.normcase(folder)
    return path == folder or path.startswith(os.path.join(folder, ""))


def _split(folder: str, name: str) -> tuple[str, list[str]]:
    """The root that a name starts from, and its components, the first last."""
    if WINDOWS:
        name = re.sub(r"^(/|\\\\\?\\)([A-Za-z]:)[/\\]?", r"\2/", name)
        name = re.sub(r"^(/|\\\\\?\\)UNC[/\\](?=[^/\\]+[/\\][^/\\])", "//", name)
        name = name.replace("/", "\\") if name.startswith("//") else name
    drive, rest = os.path.splitdrive(os.path.join(folder, name))
    parts = rest.replace(os.sep, "/").split("/")
    return drive + os.sep, [part for part in reversed(parts) if part]


class Sandbox:
    def __init__(self, start: str, settings: Settings) -> None:
        def real(paths: Iterable[str | os.PathLike[str]]) -> list[str]:
            return [os.path.realpath(os.path.join(start, path)) for path in paths]

        self._writable = real(settings.writable)
        self._readable = real([start, *settings.readable]) + self._writable
        named = [os.path.split(os.path.join(start, path)) for path in settings.own_files]
        own = [os.path.join(os.path.realpath(folder), name) for folder, name in named]
        own += real(settings.own_files)
        self._own = [os.path.normcase(path) for path in own if not os.path.isdir(path)]
        self._start, self._own_pattern = os.path.realpath(start), settings.own_pattern
        self.host_umask = os.umask(0o077)
        os.umask(self.host_umask)

    def allows(self, path: str, want: int) -> bool:
        name = os.path.normcase(path)
        if any(name.startswith(own) and os.sep not in name[len(own) :] for own in self._own):
            return True
        folder, file_name = os.path.split(name)
        in_start = self._own_pattern and folder == os.path.normcase(self._start)
        if in_start and fnmatchcase(file_name, str(self._own_pattern)) and not os.path.isdir(path):
            return True
        if want == LOOK and any(within(root, path) for root in self._readable + self._own):
            return True
        roots = self._writable if want >= WRITE else self._readable
        return any(within(os.path.dirname(path) if want == CHANGE else path, r) for r in roots)

    def check(self, path: str, want: int, name: str | None = None) -> None:
        if self.allows(path, want):
            return
        verb, option = ("write", "--write") if want >= WRITE else ("read", "--read")
        folder = path if want != CHANGE and os.path.isdir(path) else os.path.dirname(path)
        note = f"the program may not {verb} {name or path}; to allow it, add {option} {folder}"
        # A careful save tries to sync the folder of its file.
        probed = _PROBED.match(name or path) or os.path.normcase(path) in map(
            os.path.dirname, self._own
        )
        raise Refusal("" if want < WRITE and probed else note)

    def resolve(self, folder: str, name: str, want: int, follow: bool = True) -> str:
        """The host's path, free of links, but for the last component unless `follow`."""
        path, failure = self._walk(folder, name, follow)
        if not is_made_up(path):
            self.check(path, min(want, READ) if failure else want, name)
        if failure:
            raise failure
        return path

    def _walk(self, folder: str, name: str, follow: bool) -> tuple[str, Exception | None]:
        """As far as it got, and what stopped it. The last component need not exist."""
        (path, parts), links = _split(folder, name), 0
        while parts:
            if not self.allows(path, LOOK) and (parts[-1] == ".." or path.startswith("\\\\")):
                return path, Refusal("")
            if os.path.dirname(path) == path and is_made_up(whole := "/".join(["", *parts[::-1]])):
                return whole, None
            part = parts.pop()
            if part in (".", ".."):
                path = os.path.dirname(path) if part == ".." else path
                continue
            above, path = path, os.path.join(path, part)
            if len(os.fsencode(part)) > MAX_NAME:
                return path, Errno("ENAMETOOLONG")
            if WINDOWS and _NO_FILE_ON_WINDOWS.fullmatch(part):
                return above, Errno("EINVAL")
            try:
                mode = os.lstat(path).st_mode
            except OSError as error:
                if isinstance(error, FileNotFoundError) and not parts:
                    break
                return os.path.normpath(os.path.join(path, *parts[:1])), error.with_traceback(None)
            if stat.S_ISLNK(mode) and (parts or follow):
                links += 1
                if links > MAX_LINKS:
                    return path, Errno("ELOOP")
                path, target = _split(above, os.readlink(path))
                parts += target
            elif parts and not stat.S_ISDIR(mode):
                return path, Errno("ENOTDIR")
            elif WINDOWS and not stat.S_ISLNK(mode):  # junctions, and short names
                path = os.path.realpath(path)
        return path, None
