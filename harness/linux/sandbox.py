"""Which of the host's files a guest may use.

The sandbox resolves each name itself, one component and one link at a time, and gives the host only
the result. So neither `..` nor a link leads out, and a refusal does not tell whether a file exists.
"""

from __future__ import annotations

import enum
import itertools
import os
import re
import stat
from collections.abc import Iterable
from fnmatch import fnmatchcase

from harness.binary.text import printable
from harness.linux.numbers import Errno
from harness.linux.settings import Settings

MAX_LINKS = 40  # followed in one name
MAX_COMPONENT_BYTES = 255
WINDOWS = os.name == "nt"

_VIRTUAL_PATH = re.compile(r"/(dev/(?!shm(/|$))|proc/|sys/)")
#: The name of a device, with any suffix; a forbidden character; or a final dot or space.
_INVALID_ON_WINDOWS = (
    r"(con|prn|aux|nul|com[\d¹²³]|lpt[\d¹²³]|conin\$|conout\$) *(\..*)?"
    r'|.*[\0-\x1f:*?"<>|].*'
    r"|.*[. ]"
)
#: A C library tries to read these unasked, and works without them. Their refusal needs no note.
_OPTIONAL_FILES = (
    r"(/private)?/etc/(localtime|TZ|nsswitch\.conf|ld\.so\.\w+|ld-musl-x86_64\.path|busybox\.conf)$"
    r"|(/usr)?/(lib|share)/(.*/)?(locale|zoneinfo|gconv)"
)


class Access(enum.Enum):
    """What a guest wants to do with a path."""

    STAT = enum.auto()  # learn its status, or pass through it on the way to another
    READ = enum.auto()
    WRITE = enum.auto()
    CREATE_OR_REMOVE = enum.auto()  # This needs the right to write to its folder.

    @property
    def writes(self) -> bool:
        return self in (Access.WRITE, Access.CREATE_OR_REMOVE)


class Refusal(Errno):
    """EACCES from the sandbox, with a message for the user unless that is empty."""

    def __init__(self, note: str = "") -> None:
        super().__init__("EACCES", printable(note))


def is_virtual(path: str) -> bool:
    """Whether a path is in /dev, /proc or /sys. The guest never sees the host's files there."""
    return bool(_VIRTUAL_PATH.match(path))


def guest_name(path: str) -> str:
    """To the guest, `C:\\work` is `/C:/work` and `\\\\server\\share` is `/UNC/server/share`."""
    if not WINDOWS:
        return path
    path = re.sub(r"^\\\\(\?\\UNC\\)?", "UNC/", path)
    return "/" + path.replace("\\", "/").rstrip("/")


def _windows_name(name: str) -> str:
    """The reverse of `guest_name`. It also drops the prefix `\\\\?\\` of a link's target."""
    name = re.sub(r"^(/|\\\\\?\\)([A-Za-z]:)[/\\]?", r"\2/", name)
    name = re.sub(r"^(/|\\\\\?\\)UNC[/\\](?=[^/\\]+[/\\][^/\\])", "//", name)
    return name.replace("/", "\\") if name.startswith("//") else name


def is_within(path: str, folder: str) -> bool:
    """Whether a path is the folder itself, or anywhere below it."""
    path, folder = os.path.normcase(path), os.path.normcase(folder)
    return path == folder or path.startswith(os.path.join(folder, ""))


def _root_and_components(folder: str, name: str) -> tuple[str, list[str]]:
    """Split a name that may be relative to a folder. The components are reversed, for `pop`."""
    drive, rest = os.path.splitdrive(os.path.join(folder, _windows_name(name) if WINDOWS else name))
    components = rest.replace(os.sep, "/").split("/")
    return drive + os.sep, [component for component in reversed(components) if component]


class Sandbox:
    """The folders and files that one guest may read and write."""

    def __init__(self, first_folder: str, settings: Settings) -> None:
        def real_paths(paths: Iterable[str | os.PathLike[str]]) -> list[str]:
            return [os.path.realpath(os.path.join(first_folder, path)) for path in paths]

        self._first_folder = os.path.realpath(first_folder)
        self._writable = real_paths(settings.writable)
        self._readable = real_paths([first_folder, *settings.readable]) + self._writable
        # If one of the guest's own files is a link, both the link and its target are its own.
        own_files = real_paths(settings.own_files)
        for path in settings.own_files:
            folder, name = os.path.split(os.path.join(first_folder, path))
            own_files.append(os.path.join(os.path.realpath(folder), name))
        self._own_files = [os.path.normcase(path) for path in own_files if not os.path.isdir(path)]
        self._own_pattern = settings.own_pattern
        self.host_umask = os.umask(0o077)  # The only way to read it is to set it.
        os.umask(self.host_umask)

    def allows(self, path: str, access: Access) -> bool:
        if self._is_own_file(path):
            return True
        if access == Access.STAT:  # The folders above an allowed place may be passed through.
            allowed_places = self._readable + self._own_files
            if any(is_within(place, path) for place in allowed_places):
                return True
        if access == Access.CREATE_OR_REMOVE:
            path = os.path.dirname(path)
        folders = self._writable if access.writes else self._readable
        return any(is_within(path, folder) for folder in folders)

    def _is_own_file(self, path: str) -> bool:
        """Whether `Settings.own_files` or `Settings.own_pattern` covers a path."""
        path = os.path.normcase(path)
        for own in self._own_files:
            if path.startswith(own) and os.sep not in path.removeprefix(own):
                return True
        folder, name = os.path.split(path)
        return (
            self._own_pattern is not None
            and folder == os.path.normcase(self._first_folder)
            and fnmatchcase(name, self._own_pattern)
            and not os.path.isdir(path)
        )

    def check(self, path: str, access: Access, name: str) -> None:
        """Raise a `Refusal` unless the access is allowed. `name` is what the guest called it."""
        if self.allows(path, access):
            return
        if not access.writes and self._is_optional(path, name):
            raise Refusal
        verb = "write" if access.writes else "read"
        is_folder = access != Access.CREATE_OR_REMOVE and os.path.isdir(path)
        folder = path if is_folder else os.path.dirname(path)
        raise Refusal(f"the program may not {verb} {name}; to allow it, add --{verb} {folder}")

    def _is_optional(self, path: str, name: str) -> bool:
        """Whether programs routinely try to read this path, and work without it."""
        # A program that saves a file with care opens the file's folder too, in order to sync it.
        own_folders = map(os.path.dirname, self._own_files)
        return bool(re.match(_OPTIONAL_FILES, name)) or os.path.normcase(path) in own_folders

    def resolve(self, folder: str, name: str, access: Access, *, follow: bool = True) -> str:
        """The host's path for a name, if the access is allowed.

        The path holds no symbolic link, except in its last component if `follow` is false.
        """
        path, failure = self._walk(folder, name, follow)
        if failure and access.writes:  # To learn why the name failed, it is enough to read there.
            access = Access.READ
        if not is_virtual(path):
            self.check(path, access, name or path)
        if failure:
            raise failure
        return path

    def check_link(self, folder: str, target: str) -> None:
        """Refuse a symbolic link in this folder if its target lies outside the sandbox.

        The guest could not follow such a link. But it would stay on the disk, and lead the user's
        own tools to a file of the guest's choosing when they read or rewrite its output.
        """
        if target == "/dev/null" or self.allows(os.path.abspath(os.sep), Access.READ):
            return
        components = target.replace(os.sep, "/").split("/")
        after_leading_dots = itertools.dropwhile(lambda each: each in (".", ".."), components)
        # Where a later `..` leads depends on links that the guest has yet to make.
        if ".." in after_leading_dots:
            raise Refusal(f"the program may not make a link to {target}: it has `..` in the middle")
        path, _ = self._walk(folder, target, follow=True)
        if is_virtual(path) or not self.allows(path, Access.READ):
            raise Refusal(
                f"the program may not make a link to {target}, which is outside the sandbox; "
                f"to allow it, add --read {os.sep if is_virtual(path) else os.path.dirname(path)}"
            )

    def _walk(self, folder: str, name: str, follow: bool) -> tuple[str, Exception | None]:
        """Resolve as much of a name as possible. Its last component need not exist.

        Returns the path that was reached, and the error that ended the walk there, if any.
        """
        path, remaining = _root_and_components(folder, name)
        links_followed = 0
        while remaining:
            # `..` would reveal that a forbidden folder exists, and a look at a Windows network
            # share would contact its server.
            is_revealing = remaining[-1] == ".." or path.startswith("\\\\")
            if is_revealing and not self.allows(path, Access.STAT):
                return path, Refusal()
            if os.path.dirname(path) == path:  # the root
                from_root = "/" + "/".join(reversed(remaining))
                if is_virtual(from_root):
                    return from_root, None
            component = remaining.pop()
            if component == ".":
                continue
            if component == "..":
                path = os.path.dirname(path)
                continue
            parent, path = path, os.path.join(path, component)
            if len(os.fsencode(component)) > MAX_COMPONENT_BYTES:
                return path, Errno("ENAMETOOLONG")
            if WINDOWS and re.fullmatch(_INVALID_ON_WINDOWS, component, re.IGNORECASE | re.DOTALL):
                return parent, Errno("EINVAL")
            try:
                mode = os.lstat(path).st_mode
            except OSError as error:
                if isinstance(error, FileNotFoundError) and not remaining:
                    break
                # With the name's last component, a refusal reads as it would if the folder existed.
                reached = os.path.normpath(os.path.join(path, *remaining[:1]))
                return reached, error.with_traceback(None)
            if stat.S_ISLNK(mode) and (remaining or follow):
                links_followed += 1
                if links_followed > MAX_LINKS:
                    return path, Errno("ELOOP")
                path, target_components = _root_and_components(parent, os.readlink(path))
                remaining += target_components
            elif remaining and not stat.S_ISDIR(mode):
                return path, Errno("ENOTDIR")
            elif WINDOWS and not stat.S_ISLNK(mode):
                path = os.path.realpath(path)  # This resolves junctions and 8.3 short names.
        return path, None
