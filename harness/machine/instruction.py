"""One decoded instruction, with typed operands."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from harness.machine import iced
from harness.machine.memory import Memory
from harness.machine.operands import (
    GENERAL,
    Immediate,
    MemoryOperand,
    Operand,
    Register,
    from_iced,
)
from harness.machine.registers import FLAGS, R11, RAX, RCX, signed

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property:
        """Like functools.cached_property, without the lock that slows it in Python 3.11."""

        def __init__(self, compute):
            self._compute, self.__doc__ = compute, compute.__doc__

        def __get__(self, instance, _owner=None):
            value = instance.__dict__[self._compute.__name__] = self._compute(instance)
            return value


MAX_LENGTH = 15

# Where an instruction goes next.
NEXT, JUMP, BRANCH, CALL, RETURN, TRAP = "next", "jump", "branch", "call", "return", "trap"

#: By iced's FlowControl. TRAP stands for all that enters the kernel or always faults.
_FLOWS = (NEXT, JUMP, JUMP, BRANCH, RETURN, CALL, CALL, TRAP, TRAP, TRAP)
_FLAG_ORDER = ("of", "sf", "zf", "af", "cf", "pf", "df")  # of iced's RflagsBits
_IMMEDIATE_SIZES = {"8": 1, "8_2ND": 1, "16": 2, "32": 4, "64": 8}


class MemoryAccess(NamedTuple):
    """Memory that an instruction uses, by the registers as they are before it runs."""

    operand: MemoryOperand
    reads: bool
    writes: bool


class Instruction:
    """An instruction at an address. `raw` is iced's object, for whatever is not offered here."""

    def __init__(self, raw: Any, code: bytes) -> None:
        self.raw = raw
        self.code = code
        self.address: int = raw.ip
        self.size = len(code)
        self.end = self.address + self.size

    def encoded_again(self, raw: Any) -> "Instruction":
        """A changed version of this instruction for a copy. It keeps its address and its size."""
        encoder = iced.Encoder(64)
        encoder.encode(raw, self.target or self.address)  # A copy has its own jump distances.
        other = Instruction(raw, bytes(encoder.take_buffer()))
        other.size, other.end = self.size, self.end
        return other

    def __repr__(self) -> str:
        return f"<{self.address:#x}: {self.text}>"

    @cached_property
    def mnemonic(self) -> str:
        """Without prefixes: `movsb`, `je`, `pushfq`; `invalid` where the bytes mean nothing."""
        return iced.names("Mnemonic")[self.raw.mnemonic].lower()

    @property
    def form(self) -> str:
        """iced's name for this encoding, such as `VEX_VPADDD_YMM_YMM_YMMM256`."""
        return iced.names("Code")[self.raw.code]

    @property
    def encoding(self) -> str:
        """`LEGACY`, `VEX`, `EVEX`, `XOP` or `D3NOW`."""
        return iced.names("EncodingKind")[self.raw.encoding]

    @cached_property
    def text(self) -> str:
        """In NASM's syntax, with absolute addresses in place of those relative to rip."""
        kinds = [iced.names("OpKind")[self.raw.op_kind(n)] for n in range(self.raw.op_count)]
        if self.mnemonic[0] == "f" and kinds == ["REGISTER", "REGISTER"]:  # iced leaves out st0
            return f"{self.mnemonic} {self.operands[0]}, {self.operands[1]}"
        # An immediate that the CPU extends by its sign, such as IMMEDIATE8TO32, is shown as signed.
        is_signed = any("TO" in kind or kind == "IMMEDIATE64" for kind in kinds)
        return str(_formatter(signed_immediates=is_signed).format(self.raw)).replace("[rel ", "[")

    # Where it goes

    @cached_property
    def flow(self) -> str:
        """NEXT, JUMP, BRANCH, CALL, RETURN or TRAP."""
        raw = self.raw
        flow = _FLOWS[raw.flow_control]
        if flow == CALL and not (raw.is_call_near or raw.is_call_near_indirect):
            return TRAP  # iced counts `syscall` as a call
        return str(flow)

    @cached_property
    def target(self) -> int | None:
        """Where a direct jump or call goes."""
        raw = self.raw
        is_direct = raw.op_count > 0 and raw.op0_kind == iced.OpKind.NEAR_BRANCH64
        return int(raw.near_branch_target) if is_direct else None

    @property
    def is_branch(self) -> bool:
        """Whether it is a conditional jump."""
        return self.flow == BRANCH

    @property
    def is_string(self) -> bool:
        return bool(self.raw.is_string_instruction)

    @cached_property
    def repeats(self) -> bool:
        """Whether it is a string instruction with a `rep` prefix of any kind."""
        raw = self.raw
        return bool(raw.is_string_instruction and (raw.has_rep_prefix or raw.has_repne_prefix))

    # What it uses

    @cached_property
    def operands(self) -> tuple[Operand, ...]:
        return tuple(self._operand(index) for index in range(self.raw.op_count))

    def _operand(self, index: int) -> Operand:
        raw = self.raw
        kind = iced.names("OpKind")[raw.op_kind(index)]
        if kind == "REGISTER":
            return from_iced(raw.op_register(index))
        if kind.startswith("IMMEDIATE"):
            size = _IMMEDIATE_SIZES[kind.removeprefix("IMMEDIATE").rpartition("TO")[2]]
            return Immediate(raw.immediate(index) % (1 << 8 * size), size)
        if "BRANCH" in kind:
            return Immediate(raw.near_branch_target, 8)
        segment = iced.Register.NONE if kind.startswith("MEMORY_ES") else raw.memory_segment
        if kind != "MEMORY":  # of a string instruction, such as MEMORY_SEG_RSI
            pointer = getattr(iced.Register, kind[-3:].lstrip("_"))
            return _memory(segment, pointer, index=0, scale=1, displacement=0, size=raw.memory_size)
        base = 0 if raw.is_ip_rel_memory_operand else raw.memory_base
        scale, displacement = raw.memory_index_scale, raw.memory_displacement
        return _memory(segment, base, raw.memory_index, scale, displacement, raw.memory_size)

    @property
    def immediate_size(self) -> int:
        """How many bytes its last operand takes up, if that is an immediate. They end it."""
        kind = iced.names("OpKind")[self.raw.op_kind(self.raw.op_count - 1)]
        return _IMMEDIATE_SIZES[kind.removeprefix("IMMEDIATE").partition("TO")[0]]

    @cached_property
    def memory(self) -> MemoryOperand | None:
        """Its first explicit memory operand. The stack that a push or a call uses is not one."""
        return next((each for each in self.operands if isinstance(each, MemoryOperand)), None)

    @cached_property
    def _info(self) -> Any:
        return _info_factory().info(self.raw)

    @cached_property
    def accesses(self) -> tuple[MemoryAccess, ...]:
        """All the memory that it may read or write, the stack too; reads first. For a `rep`
        instruction this is one round."""
        found = []
        for used in self._info.used_memory():
            size = self.raw.memory_size if self.repeats else used.memory_size
            operand = _memory(
                used.segment, used.base, used.index, used.scale, used.displacement, size
            )
            found.append(MemoryAccess(operand, *_reads_and_writes(used.access)))
        return tuple(sorted(found, key=lambda access: access.writes))

    @cached_property
    def _registers(self) -> tuple[frozenset[Register], frozenset[Register]]:
        read, written = set(), set()
        for used in self._info.used_registers():
            reads, writes = _reads_and_writes(used.access)
            if reads:
                read.add(from_iced(used.register))
            if writes:
                written.add(from_iced(used.register))
        return frozenset(read), frozenset(written)

    @property
    def registers_read(self) -> frozenset[Register]:
        return self._registers[0]

    @property
    def registers_written(self) -> frozenset[Register]:
        return self._registers[1]

    @cached_property
    def uses(self) -> frozenset[str]:
        """Each register that it reads or writes, by its `Register.whole` name."""
        return frozenset(each.whole for registers in self._registers for each in registers)

    @cached_property
    def read(self) -> frozenset[int]:
        """The general registers whose values it uses, as indices into `Machine.registers`."""
        return frozenset(each.number for each in self.registers_read if each.kind == GENERAL)

    @cached_property
    def written(self) -> frozenset[int]:
        """The general registers that it may change, or that the kernel changes for it."""
        by_kernel = (RAX, RCX, R11) if self.mnemonic in ("syscall", "int") else ()
        own = (each.number for each in self.registers_written if each.kind == GENERAL)
        return frozenset((*own, *by_kernel))

    @property
    def flags_read(self) -> int:
        """The flags that it reads, as bits of rflags."""
        return _rflags(self.raw.rflags_read)

    @property
    def flags_written(self) -> int:
        """The flags that it changes or leaves undefined, as bits of rflags."""
        return _rflags(self.raw.rflags_modified)


def _memory(
    segment: int, base: int, index: int, scale: int, displacement: int, size: Any
) -> MemoryOperand:
    """An operand from iced's numbers, in which 0 means no register."""
    segment_name = from_iced(segment).name
    return MemoryOperand(
        from_iced(base) if base else None,
        from_iced(index) if index else None,
        scale,
        signed(displacement, 32 if base or index else 64),
        segment_name if segment_name in ("fs", "gs") else "",
        iced.MemorySizeExt.size(size),
    )


@cache
def _reads_and_writes(access: int) -> tuple[bool, bool]:
    name = iced.names("OpAccess")[access]
    return "READ" in name, "WRITE" in name


@cache
def _rflags(bits: int) -> int:
    """The bits of rflags for a set of iced's RflagsBits."""
    return sum(FLAGS[name] for position, name in enumerate(_FLAG_ORDER) if bits & (1 << position))


@cache
def _info_factory() -> Any:
    return iced.InstructionInfoFactory()


@cache
def _formatter(signed_immediates: bool) -> Any:
    formatter = iced.Formatter(iced.FormatterSyntax.NASM)
    formatter.space_after_operand_separator = True
    formatter.space_between_memory_add_operators = True
    formatter.hex_prefix, formatter.hex_suffix, formatter.uppercase_hex = "0x", "", False
    formatter.show_branch_size = formatter.branch_leading_zeros = False
    formatter.signed_immediate_operands = signed_immediates
    formatter.memory_size_options = iced.MemorySizeOptions.ALWAYS
    return formatter


def decode_all(address: int, code: bytes) -> Iterator[Instruction]:
    """The instructions in these bytes, up to the first that is invalid."""
    for raw in iced.Decoder(64, code, ip=address):
        if raw.is_invalid:
            return
        offset = raw.ip - address
        yield Instruction(raw, code[offset : offset + raw.len])


def decode(memory: Memory, address: int) -> Instruction | None:
    return next(decode_all(address, memory.peek(address, MAX_LENGTH)), None)


def decode_leniently(memory: Memory, address: int) -> Instruction | None:
    """Like `decode`, but accepts prefixes and operands that make the instruction invalid."""
    code = memory.peek(address, MAX_LENGTH)
    raw = next(iter(iced.Decoder(64, code, iced.DecoderOptions.NO_INVALID_CHECK, ip=address)), None)
    return None if raw is None or raw.is_invalid else Instruction(raw, code[: raw.len])
