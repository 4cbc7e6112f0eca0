"""From Unicorn's reset state to ring 3 with paging, as a Linux process finds the CPU."""

from __future__ import annotations

import struct
from ctypes import c_uint64

from harness.binary.elf import EXECUTE, PAGE, READ, WRITE
from harness.machine import engine as uc
from harness.machine.memory import USER_END
from harness.machine.paging import Paging
from harness.machine.registers import INITIAL_FLAGS, RSP, USER_CODE, USER_DATA

_SYSTEM_PAGE = USER_END  # the one page of the lower half that Linux never maps
_USER_PAGE = _SYSTEM_PAGE - PAGE  # holds the first instruction in ring 3, and is then removed
_GDT, _FRAME, _IRETQ = 0, 0x100, 0x200  # offsets in the system page
_GDT_LIMIT = 0x7F
_IRETQ_CODE, _SYSCALL_CODE = b"\x48\xcf", b"\x0f\x05"
#: By selector: Linux's descriptors for a program's data and its 64-bit code.
_DESCRIPTORS = {USER_DATA: 0x00CF_F300_0000_FFFF, USER_CODE: 0x00AF_FB00_0000_FFFF}
_EFER, _EFER_SCE_LME_LMA_NXE = 0xC000_0080, 0xD01
_CR0_PE_MP_ET_NE_WP_PG = 0x8001_0033
_CR4_TSD_PAE_OSFXSR_OSXMMEXCPT_FSGSBASE = (
    0x1_0624  # With TSD, rdtsc traps, so that it can be recorded
)


def enter_user_mode(engine: uc.Engine, paging: Paging) -> None:
    """Run an `iretq` into a `syscall`, for which the engine must already have a stopping hook."""
    paging.set_access(_SYSTEM_PAGE, _SYSTEM_PAGE + PAGE, READ | WRITE | EXECUTE, user=False)
    page = paging.chunk(_SYSTEM_PAGE).data[-PAGE:]
    for selector, descriptor in _DESCRIPTORS.items():
        struct.pack_into("<Q", page, _GDT + (selector & ~7), descriptor)
    # What `iretq` pops: rip, cs, rflags, rsp and ss.
    struct.pack_into("<5Q", page, _FRAME, _USER_PAGE, USER_CODE, INITIAL_FLAGS, 0, USER_DATA)
    page[_IRETQ : _IRETQ + 2] = _IRETQ_CODE

    engine.set(uc.REG_GDTR, _quadwords(0, _SYSTEM_PAGE + _GDT, _GDT_LIMIT))
    engine.set(uc.REG_CR3, paging.root)
    engine.set(uc.REG_CR4, engine.get(uc.REG_CR4) | _CR4_TSD_PAE_OSFXSR_OSXMMEXCPT_FSGSBASE)
    engine.set(uc.REG_MSR, _quadwords(_EFER, _EFER_SCE_LME_LMA_NXE))
    engine.set(uc.REG_CR0, _CR0_PE_MP_ET_NE_WP_PG)
    engine.set(uc.REG_GENERAL[RSP], _SYSTEM_PAGE + _FRAME)

    paging.set_access(_USER_PAGE, _SYSTEM_PAGE, READ | EXECUTE)
    user_page = paging.chunk(_SYSTEM_PAGE).data[-2 * PAGE : -PAGE]
    user_page[:2] = _SYSCALL_CODE
    fetching = engine.hook(uc.HOOK_MEM_FETCH_PROT, uc.ALLOW_FETCH)
    uc.check(engine.starter(c_uint64(_SYSTEM_PAGE + _IRETQ))())
    engine.unhook(fetching)
    user_page[:2] = bytes(2)
    paging.set_access(_USER_PAGE, _SYSTEM_PAGE, 0)


def _quadwords(*fields: int) -> int:
    """The value of one of Unicorn's registers that is a struct, such as GDTR or an MSR."""
    return int.from_bytes(struct.pack(f"<{len(fields)}Q", *fields), "little")
