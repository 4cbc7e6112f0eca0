"""Which instructions the CPU offers. A *form* is one of iced's `Code` numbers.

This is a whitelist by iced's names for CPUID features, so whatever is not named here is refused.
"""

from __future__ import annotations

from functools import cache

from harness.machine import iced


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_GENERAL = _words("""
    INTEL8086 INTEL186 INTEL286 INTEL386 INTEL486 X64 CPUID CMOV CX8 CMPXCHG16B MULTIBYTENOP PAUSE
    SYSCALL TSC RDTSCP MSR RDPMC CLFSH PREFETCHW FSGSBASE RDRAND RDSEED CET_IBT
    POPCNT LZCNT MOVBE BMI1 BMI2 ADX
""")
_VECTOR_OR_FLOATING = _words("""
    FPU FPU287 FPU387 MMX FXSR XSAVE XSAVEOPT SSE SSE2 SSE3 SSSE3 SSE4_1 SSE4_2
    AES PCLMULQDQ SHA AVX AVX2 FMA F16C
""")
OFFERED = _GENERAL | _VECTOR_OR_FLOATING

#: Newer extensions put these where older CPUs have a `nop`, so that they are safe to run anywhere.
HINTS = _words("RDSSPD RDSSPQ CLDEMOTE PREFETCHIT0 PREFETCHIT1 PREFETCHWT1 RESERVEDNOP")

#: What these do depends on the kernel's descriptor tables, of which the harness has only a part.
_DESCRIPTOR_TABLES = _words("SGDT SIDT SLDT STR SMSW LAR LSL VERR VERW")

#: The usual name of an extension, by how iced's name for it begins.
_USUAL_NAMES = {
    "AVX512": "AVX-512",
    "AMX": "AMX",
    "D3NOW": "3DNow!",
    "SSE4A": "SSE4a",
    "CET_SS": "CET",
    "HLE_OR_RTM": "TSX",
    "RTM": "TSX",
    "SEP": "SYSENTER",
    "PADLOCK": "PadLock",
    "AESKLE": "Key Locker",
}


@cache
def _description(form: int) -> tuple[str, list[str]]:
    """iced's names for the mnemonic, and for the features that the form needs."""
    instruction = iced.Instruction()
    instruction.code = form  # type: ignore[assignment]
    features = iced.names("CpuidFeature")
    needed = [features[number] for number in instruction.cpuid_features()]
    return iced.names("Mnemonic")[instruction.mnemonic], needed


def mnemonic_of(form: int) -> str:
    return _description(form)[0].lower()


def is_vector_or_floating(form: int) -> bool:
    mnemonic, features = _description(form)
    return mnemonic == "WAIT" or not _VECTOR_OR_FLOATING.isdisjoint(features)


def missing(form: int) -> str:
    """What the CPU lacks to run a form, or "" if it is offered."""
    mnemonic, features = _description(form)
    if mnemonic in HINTS:
        return ""
    if mnemonic in _DESCRIPTOR_TABLES:
        return "access to the descriptor tables"
    if mnemonic == "INT1":
        return "the in-circuit emulator's breakpoint"
    if mnemonic in ("JMP", "CALL", "RETF", "IRET", "IRETD") and _is_refused_far_transfer(form):
        return "far jumps and calls"
    lacking = [name for name in features if name not in OFFERED]
    if not lacking:
        return ""
    if iced.OpCodeInfo(form).encoding == iced.EncodingKind.EVEX:  # type: ignore[arg-type]
        return "AVX-512"
    usual = (usual for start, usual in _USUAL_NAMES.items() if lacking[0].startswith(start))
    return next(usual, lacking[0].replace("_", "-"))


def _is_refused_far_transfer(form: int) -> bool:
    """Whether a jump, call or return loads cs. `retfq` and `iretq` are allowed, since they alone
    stay in 64-bit code on every CPU."""
    instruction = iced.Instruction()
    instruction.code = form  # type: ignore[assignment]
    if instruction.flow_control == iced.FlowControl.RETURN:
        return instruction.op_count > 0 or iced.OpCodeInfo(instruction.code).operand_size != 64
    return instruction.is_jmp_far_indirect or instruction.is_call_far_indirect
