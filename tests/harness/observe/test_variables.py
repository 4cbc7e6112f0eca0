"""Each way to declare data gives the value that its author meant."""

import pytest

import harness
from tests.support.programs import source

DECLARED = {
    "dd 1.5": 1.5,
    "dq -2.5e3": -2500.0,
    "dq 1e3, __?Infinity?__": [1000.0, float("inf")],
    "dd 0x1E5": 0x1E5,
    "times 3 dd 0.5": [0.5] * 3,
    "dd 1, 2, 3": [1, 2, 3],
    "dw 1 ; one, two\n\n dw 2": [1, 2],
    "dw 1, \\\n 2": [1, 2],
    "\n dq 7": 7,
    "DD 4\n.second: DD 5": [4, 5],
    "db ';', 'a,b', 0": b";a,b\0",
    "db 'x'": ord("x"),
    "db 'é'": "é".encode(),
    "dw 'abc'": [0x6261, 0x63],
    "db 1\n dw 2": b"\1\2\0",
    "times COUNT * 2 - 1 dw 9": [9] * 5,
    "db 'hi'\n.length equ 2": b"hi",
    "dd 0\n%rep 3\n dd 1\n%endrep": [0, 1, 1, 1],
    "dd 4 dup (6)": [6] * 4,
    "dt 1.0": bytes(7) + b"\x80\xff\x3f",
}
NODE = """
    struc Node
        .value: resd 1
        alignb 8
        .next:  resq 1
        .name:  resb 8
        .pair:  resd 2
    endstruc
    section .bss
    nodes: resb 2 * Node_size
    tail: resw 3
    section .text
    mark: mov dword [rdi + Node.value], -1
        ret
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_declarations_in_an_include_with_padding_between(tmp_path, encoding):
    text = "".join(f"v{n}: {data}\nalign 16\n" for n, data in enumerate(DECLARED))
    (tmp_path / "data.inc").write_text(text, encoding, newline="\r\n")
    main = 'COUNT equ 3\nsection .data\n%include "data.inc"\nsection .text\nf: ret'
    program = harness.load(source(tmp_path, main))
    found = {data: repr(program[f"v{n}"]) for n, data in enumerate(DECLARED)}
    assert found == {data: repr(value) for data, value in DECLARED.items()}


def test_a_file_of_data_alone(tmp_path):
    data = source(tmp_path, "section .data\nglobal gains\ngains: dd 0.5, 2.0, 4.0", "data.asm")
    program = harness.load([source(tmp_path, "f: ret"), data])
    assert program["gains"] == [0.5, 2.0, 4.0]


def test_a_whole_number_is_written_to_a_float_as_a_float(tmp_path):
    program = harness.load(source(tmp_path, "f: movsd xmm0, [x]\nret\nsection .data\nx: dq 0.0"))
    program["x"] = 2
    assert program.call("f").f64 == 2.0


def test_a_linked_list(tmp_path):
    program = harness.load(source(tmp_path, NODE))
    first, second = program.array("nodes", "Node")
    first.update({"next": second, "name": "abc", "pair": [1, -2]})
    second.next = None
    program.call("mark", first)
    assert (first.value, first.next, first.pair) == (-1, int(second), [1, -2])
    assert first.name == b"abc".ljust(8, b"\0")
    assert program["tail"] == [0, 0, 0]
    assert program.string(program.allocate("text")) == "text"


def test_a_snapshot_belongs_to_its_program(tmp_path):
    path = source(tmp_path, NODE)
    with pytest.raises(harness.UsageError, match="same program"):
        harness.load(path).restore(harness.load(path).snapshot())


def test_one_folder_needs_no_list(tmp_path):
    path = source(tmp_path, "f: mov eax, 85\nmov esi, 0o600\nsyscall\nret")
    (tmp_path / "out").mkdir()
    program = harness.load(path, write=str(tmp_path / "out"))
    assert program.call("f", str(tmp_path / "out/a")).signed.rax > 0
    assert program.call("f", str(tmp_path / "b")).signed.rax == -13
