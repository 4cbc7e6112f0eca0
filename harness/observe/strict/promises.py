"""The routines that declare which registers they change. docs/strict.md has the form."""

from __future__ import annotations

from harness.binary.elf import Image, printable
from harness.errors import LoadError
from harness.machine.operands import register
from harness.machine.registers import PARTS

SECTION = ".debug_clobbers"


def read(image: Image) -> dict[int, frozenset[str]]:
    """For each such routine's address, the only general registers that it may change."""
    data = b"".join(image.contents(each) for each in image.sections if each.name == SECTION)
    promises, at = {}, 0
    while at < len(data):
        end = data.find(b"\0", at + 8)
        address = int.from_bytes(data[at : at + 8], "little")
        if end < 0 or (address and not image.section_at(image.base + address)):
            raise LoadError(
                f"{image.name}: each record in {SECTION} must be a routine's address in 8 bytes, "
                "then names of registers that end with a zero byte"
            )
        names = data[at + 8 : end].decode(errors="replace").lower().replace(",", " ").split()
        if unknown := [name for name in names if name not in PARTS]:
            routine = image.symbols.name(image.base + address)
            raise LoadError(
                f"{image.name}: {SECTION} says that {routine} changes "
                f"{printable(unknown[0])}, which is not a general register"
            )
        if address:  # The linker writes 0 for a routine that it has left out.
            promises[image.base + address] = frozenset(register(name).whole for name in names)
        at = end + 1
    return promises
