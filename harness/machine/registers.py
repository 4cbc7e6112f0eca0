"""Where each register stands in `Machine.registers`, and what its parts are called."""

# The general registers are in the order in which instructions encode them.
NAMES = (
    *("rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"),
    *(f"r{number}" for number in range(8, 16)),
    *("rflags", "rip"),
)
RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15 = range(16)
RFLAGS, RIP = 16, 17

ARGUMENTS = (RDI, RSI, RDX, RCX, R8, R9)
CALLEE_SAVED = (RBX, RBP, R12, R13, R14, R15)

MASK = (1 << 64) - 1
FLAGS = {"cf": 1, "pf": 4, "af": 0x10, "zf": 0x40, "sf": 0x80, "df": 0x400, "of": 0x800}
DIRECTION_FLAG = FLAGS["df"]
ARITHMETIC_FLAGS = 0x8D5
TRAP_FLAG = 0x100
ALIGNMENT_FLAG = 0x40000
USER_FLAGS = 0x240DD5  # what a program may change
INITIAL_FLAGS = 0x202
USER_CODE, USER_DATA = 0x33, 0x2B  # what Linux gives a process in cs and ss


def _parts() -> dict[str, tuple[int, int, int]]:
    parts = {}
    for index, name in enumerate(NAMES[:RFLAGS]):
        stem = name[1:]  # "ax" of "rax"
        if index < R8:
            narrow = [f"e{stem}", stem, f"{stem.removesuffix('x')}l"]
        else:
            narrow = [f"{name}d", f"{name}w", f"{name}b"]
        for part, bits in zip([name, *narrow], (64, 32, 16, 8), strict=True):
            parts[part] = (index, 0, bits)
        if index < RSP:  # ah, ch, dh and bh
            parts[f"{stem[0]}h"] = (index, 8, 8)
    return parts


#: Each general register and each part of one: its index, its lowest bit, and how many bits it has.
PARTS = _parts()


def split_name(name: str) -> tuple[str, int]:
    """The family and number of a register: ("xmm", 12) for xmm12."""
    family = name.rstrip("0123456789")
    return family, int(name[len(family) :])


def low_bits(count: int) -> int:
    """A mask of so many bits."""
    return (1 << count) - 1


def signed(value: int, bits: int = 64) -> int:
    """The low bits of a value, read as two's complement."""
    value &= (1 << bits) - 1
    return value - (1 << bits) if value >> (bits - 1) else value


def fits_32_bits(address: int) -> bool:
    """Whether an instruction can hold this address, which the CPU extends by its sign."""
    return -(1 << 31) <= signed(address) < 1 << 31


def is_canonical(address: int) -> bool:
    """Whether bits 47 to 63 are all equal, as the CPU requires of an address."""
    return signed(address) == signed(address, 48)


def flag_names(rflags: int) -> str:
    return " ".join(name.upper() for name, bit in FLAGS.items() if rflags & bit)
