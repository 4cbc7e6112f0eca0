"""What strict mode knows of the C library's common routines."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from harness.binary.elf import Image, printable

#: Those that return nothing or an integer in rax, by their number of integer arguments.
_BY_COUNT = {
    0: "abort getchar getpid rand random clock __errno_location __stack_chk_fail",
    1: "puts putchar strlen strdup atoi atol atoll abs labs exit _exit malloc free perror fclose "
    "fflush fgetc getc feof ferror ftell rewind srand time toupper tolower isalpha isdigit "
    "isspace isupper islower isalnum getenv remove close sleep usleep strerror system",
    2: "fputs fputc putc fopen calloc realloc strcpy stpcpy strcat strcmp strcasecmp strchr "
    "strrchr strstr strtok strnlen strndup strspn strcspn ungetc aligned_alloc rename",
    3: "memcpy memmove memset memcmp memchr strncpy strncat strncmp strtol strtoll strtoul "
    "strtoull fgets fseek getline read write posix_memalign",
    4: "qsort fread fwrite",
    5: "bsearch",
}
ARGUMENT_COUNTS = {name: count for count, names in _BY_COUNT.items() for name in names.split()}

#: The variadic ones, by the position of their format.
_PRINTS = {"printf": 0, "fprintf": 1, "dprintf": 1, "sprintf": 1, "asprintf": 1, "snprintf": 2}
SCANS = {"scanf": 0, "fscanf": 1, "sscanf": 1}
FORMAT_POSITIONS = _PRINTS | SCANS
#: Those that print their first argument, a string.
PUTS = ("puts", "fputs")

#: glibc has several names for a routine, such as __isoc99_scanf for scanf.
_ALIAS_PREFIXES = ("__isoc99_", "__isoc23_", "_IO_", "__libc_", "__")
_CONVERSION = re.compile(rb"%([-+ #0'\d.*$]*)([hljztLqm]*)(\[\^?\]?[^\]]*\]|.)", re.DOTALL)


class Store(NamedTuple):
    """What one conversion of `scanf` writes."""

    conversion: str  # such as "%ld"
    size: int  # in bytes; for a string, the least
    is_string: bool


class Needs(NamedTuple):
    """The arguments that a format takes."""

    integers: int
    floats: int
    stores: tuple[Store, ...]
    strings: tuple[int, ...]  # which of the integers are printed up to a zero byte
    fixed_points: tuple[int, ...]  # which of the floats are for `%f`


def plain_name(name: str) -> str:
    """glibc gives the standard's `scanf` another name."""
    return re.sub(r"^__isoc\d\d_", "", name)


def users_name(image: Image, entry: int | None) -> str | None:
    """The name by which a user knows the library routine that begins here."""
    name = image.library_name(entry) if entry else None
    for prefix in _ALIAS_PREFIXES:
        name = name and name.removeprefix(prefix)
    return name


def call_words(image: Image, site: int, entry: int | None) -> str:
    """Such as "the call to scanf at main+20 (sum.asm:14)"."""
    return f"the call to {users_name(image, entry) or 'the C library'} at {image.place(site)}"


def returns_rdx(name: str) -> bool:
    """Whether it may: it returns a struct, or is a helper of the compiler's."""
    return name.endswith("div") or (name.startswith("_") and name not in ARGUMENT_COUNTS)


@lru_cache(256)
def needs_of(name: str, form: bytes) -> Needs:
    """What a call to one of the variadic routines passes, its fixed arguments included."""
    integers, floats = FORMAT_POSITIONS[name] + 1, 0
    stores, strings, fixed_points = [], [], []
    for flags, length, letter in _CONVERSION.findall(form):
        if b"$" in flags:  # Its arguments are numbered, and may be used twice.
            break
        if letter == b"%":
            continue
        if name in SCANS:
            if b"*" not in flags:
                integers += 1
                conversion = printable((b"%" + flags + length + letter).decode(errors="replace"))
                is_string = letter.startswith((b"s", b"[")) and not length
                stores.append(Store(conversion, _stored_bytes(flags, length, letter), is_string))
            continue
        integers += flags.count(b"*")
        if letter in b"aAeEfFgG":
            if b"L" not in length:  # A long double goes on the stack.
                if letter in b"fF":
                    fixed_points.append(floats)
                floats += 1
        elif letter in b"diouxXbBcCsSpn":
            if letter == b"s" and not length and b"." not in flags:
                strings.append(integers)
            integers += 1
    return Needs(integers, floats, tuple(stores), tuple(strings), tuple(fixed_points))


def _stored_bytes(width: bytes, length: bytes, letter: bytes) -> int:
    if letter == b"p" or b"m" in length:  # With `m`, it stores a pointer to a new block.
        return 8
    if letter in b"diouxXbn":
        return {b"": 4, b"h": 2, b"hh": 1}.get(length, 8)
    if letter in b"aAeEfFgG":
        return {b"": 4, b"l": 8}.get(length, 10)
    return int(width) if letter == b"c" and width.isdigit() else 1
