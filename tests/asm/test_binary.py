"""What the built programs are made of, read from the files themselves."""

import functools
import re
import subprocess

import capstone
import pytest
from capstone import x86
from elftools.elf.constants import P_FLAGS, SH_FLAGS
from elftools.elf.elffile import ELFFile

from tests.support import ROOT, need
from tests.support.pty import symbols

PROGRAMS = ["baremetal", "voxel"]
SPECIAL_REGISTER = re.compile(r"(st|fp|mm|xmm|ymm|zmm|k)\(?\d")
SPECIAL_GROUP = re.compile(r"fpu|mmx|3dnow|sse|ssse|avx|fma")
SYSTEM_INSTRUCTIONS = {"syscall", "sysenter", "int", "in", "out"}


def instructions(code, address=0):
    disassembler = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
    disassembler.detail = True
    found = list(disassembler.disasm(code, address))
    assert sum(instruction.size for instruction in found) == len(code), "not all of it is code"
    return found


@functools.cache
def code_of(elf):
    sections = [s for s in elf.iter_sections() if s["sh_flags"] & SH_FLAGS.SHF_EXECINSTR]
    return [each for s in sections for each in instructions(s.data(), s["sh_addr"])]


def is_special(instruction):
    """Whether an instruction belongs to the x87 or to a vector extension."""
    registers = [operand.reg for operand in instruction.operands if operand.type == x86.X86_OP_REG]
    return (
        0xD8 <= instruction.opcode[0] <= 0xDF
        or any(SPECIAL_GROUP.match(instruction.group_name(group)) for group in instruction.groups)
        or any(SPECIAL_REGISTER.match(instruction.reg_name(register)) for register in registers)
    )


@pytest.fixture(params=PROGRAMS, scope="module")
def elf(request):
    with open(ROOT / request.param, "rb") as file:
        yield ELFFile(file)


def test_it_is_static_with_no_writable_code(elf):
    assert (elf["e_type"], elf["e_machine"]) == ("ET_EXEC", "EM_X86_64")
    assert elf["e_entry"] == symbols(elf.stream.name)["_start"][0]
    for segment in elf.iter_segments():
        assert segment["p_type"] not in ("PT_INTERP", "PT_DYNAMIC")
        assert not (segment["p_flags"] & P_FLAGS.PF_W and segment["p_flags"] & P_FLAGS.PF_X)


def test_it_has_no_x87_or_vector_instruction(elf):
    assert [f"{i.address:x} {i.mnemonic}" for i in code_of(elf) if is_special(i)] == []


@pytest.mark.parametrize(
    "code", ["d9e8", "dbe3", "0f77", "0f6fc1", "0f28c1", "660f6ec0", "c5f9fec1", "f20f2c00"]
)
def test_such_instructions_would_be_noticed(code):
    assert is_special(*instructions(bytes.fromhex(code)))


def test_only_the_platform_talks_to_the_system(elf):
    wanted = {i.address for i in code_of(elf) if i.mnemonic in SYSTEM_INSTRUCTIONS}
    sources = {}
    dwarf = elf.get_dwarf_info()
    for unit in dwarf.iter_CUs():
        entry = unit.get_top_DIE().attributes
        lines = [row.state for row in dwarf.line_program_for_CU(unit).get_entries() if row.state]
        for address in wanted.intersection(line.address for line in lines if not line.end_sequence):
            sources[address] = entry["DW_AT_name"].value.decode()
    assert wanted and sources.keys() == wanted
    assert [name for name in sources.values() if "asm/platform/" not in name] == []


def symbols_of(objects):
    """What some object files define for others, and what they need from elsewhere."""
    defined, needed = set(), set()
    for path in objects:
        with open(path, "rb") as file:
            table = ELFFile(file).get_section_by_name(".symtab")
            first_global = table["sh_info"]
            for symbol in map(table.get_symbol, range(first_global, table.num_symbols())):
                (needed if symbol["st_shndx"] == "SHN_UNDEF" else defined).add(symbol.name)
    return defined, needed - defined


def objects_of(*patterns):
    sources = [path for pattern in patterns for path in ROOT.glob(f"asm/{pattern}.asm")]
    return [ROOT / "build" / path.relative_to(ROOT).with_suffix(".o") for path in sources]


def declared_in(pattern):
    text = "".join(path.read_text("utf-8") for path in ROOT.glob(f"asm/{pattern}"))
    return set(re.findall(r"\w+", " ".join(re.findall(r"^public ([^;\n]*)", text, re.MULTILINE))))


FROM_THE_GAME = {"game_main", "game_name", "game_usage"}


@pytest.mark.parametrize("folder", ["raycaster", "voxel"])
def test_a_game_needs_only_the_declared_interface(folder):
    defined, needed = symbols_of(objects_of(f"{folder}/**/*"))
    assert defined >= FROM_THE_GAME
    assert "platform_start" in needed
    assert needed - declared_in("include/*.inc") == set()


@pytest.mark.parametrize("folder", ["linux", "pc"])
def test_each_platform_provides_all_of_the_interface(folder):
    defined, needed = symbols_of(objects_of(f"platform/{folder}/*", "platform/*", "lib/*"))
    assert declared_in("include/*.inc") - defined == FROM_THE_GAME
    assert needed - declared_in("platform/pc/pc.inc") <= FROM_THE_GAME


def test_a_symbol_is_private_unless_a_header_names_it():
    defined, _ = symbols_of(objects_of("**/*"))
    assert defined == declared_in("**/*.inc") - {"kernel_end", "kernel_loaded_end"}
    sources = ROOT.glob("asm/**/*.asm")
    by_hand = re.compile(r"^\s*(extern|global)\s", re.MULTILINE)
    assert [path.name for path in sources if by_hand.search(path.read_text("utf-8"))] == []


def test_the_raycaster_is_small(tmp_path):
    subprocess.run([need("strip"), "-o", tmp_path / "stripped", ROOT / "baremetal"], check=True)
    assert (tmp_path / "stripped").stat().st_size <= 64 * 1024
