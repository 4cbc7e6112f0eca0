import random
import subprocess

import pytest
from elftools.elf.elffile import ELFFile

import harness
from harness.programs import open_image
from tests.support import need
from tests.support.programs import source


def test_symbols_agree_with_pyelftools():
    image = open_image("baremetal")
    with image.path.open("rb") as file:
        table = ELFFile(file).get_section_by_name(".symtab")
        wanted = [table.get_symbol(i) for i in range(table["sh_info"], table.num_symbols())]
    sized = [symbol for symbol in wanted if symbol["st_size"]]
    assert len(sized) > 200
    for symbol in sized:
        ours = image.symbols[symbol.name]
        assert (ours.address, ours.size) == (symbol["st_value"], symbol["st_size"])
        assert image.symbols.around(ours.address + ours.size - 1).name == symbol.name


def test_lines_agree_with_addr2line():
    image = open_image("baremetal")
    addresses = [span.start for span in random.Random(0).sample(image.lines.spans, 300)]
    command = [need("addr2line"), "-s", "-e", image.path, *map(hex, addresses)]
    theirs = subprocess.check_output(command, text=True).split()
    lines = [image.lines.at(address) for address in addresses]
    assert [f"{line.path.name}:{line.number}" for line in lines] == theirs
    assert all(line.text for line in lines)


def test_a_name_that_two_files_keep_to_themselves_is_not_guessed(tmp_path):
    paths = [source(tmp_path, f"N equ {n}\nhelper: ret\n", f"{n}.asm") for n in (1, 2)]
    program = harness.load(*paths)
    for use in (lambda: program["N"], lambda: program.call("helper")):
        with pytest.raises(harness.UnknownSymbol, match="different meanings"):
            use()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda data: b"", "empty"),
        (lambda data: b"MZ" + data, "Windows"),
        (lambda data: b"\xcf\xfa\xed\xfe" + data, "macOS"),
        (lambda data: b"#!/bin/sh\n", "script"),
        (lambda data: data[:40], "truncated"),
        (lambda data: data[:5000], "truncated"),
        (lambda data: data[:18] + b"\xb7\0" + data[20:], "ARM64"),
        (lambda data: data[:4] + b"\1" + data[5:18] + b"\3\0" + data[20:], "32-bit"),
        (lambda data: data[:64] + b"\3" + data[65:], "not found; give --sysroot"),
    ],
)
def test_what_cannot_run_is_refused_by_name(tmp_path, change, reason):
    (tmp_path / "p").write_bytes(change(open_image("baremetal").data))
    with pytest.raises(harness.LoadError, match=reason):
        open_image(tmp_path / "p")


def test_code_on_the_first_line_has_that_line(tmp_path):
    image = harness.load(source(tmp_path, "f: nop\nret\n")).image
    entry = image.symbols["f"].address
    assert [image.lines.at(entry + offset).number for offset in (0, 1)] == [1, 2]
