from typing import NamedTuple


class Routine(NamedTuple):
    text: str
    registers: tuple[str, ...]


def routine(m):
    return Routine("mov ecx, -1\nret", ("rax", "rcx"))
