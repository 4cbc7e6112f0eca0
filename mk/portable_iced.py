"""Renews harness/machine/portable/ from iced's npm package. Run it on x86-64:

    npm pack iced-x86@VERSION && tar xf iced-x86-VERSION.tgz
    pip install iced-x86==VERSION
    python mk/portable_iced.py package

The Python package gives the names. The JavaScript glue says which WebAssembly function is behind
each of them, and how that returns its result.
"""

import inspect
import json
import re
import shutil
import sys
from pathlib import Path
from types import GetSetDescriptorType, ModuleType

import iced_x86

PORTABLE = Path(__file__).resolve().parents[1] / "harness/machine/portable"
CLASSES = (
    *("BlockEncoder", "ConstantOffsets", "Decoder", "Encoder", "Formatter", "Instruction"),
    *("InstructionInfo", "InstructionInfoFactory", "MemorySizeExt", "OpCodeInfo", "RegisterExt"),
    *("UsedMemory", "UsedRegister"),
)
#: JavaScript's names, where they differ from Python's by more than case and underscores.
RENAMED = {"len": "length", "copy": "clone", "memory_displacement": "memoryDisplacementU64"}
#: These take or give other values in JavaScript than in Python.
LEFT_OUT = re.compile(r"_.*|create.*|vsib")
#: The kind of a result, by the first of these that the glue has.
RESULTS = {
    r"return getStringFromWasm0": "text",
    r"getArrayU8FromWasm0": "bytes",
    r"getArray[IU]32FromWasm0": "numbers",
    r"return takeObject": "objects",
    r"!== 0;": "bool",
    r"asUintN": "u64",
    r">>> 0": "u32",
    r"return r": "i32",
}

#: How to call one member: the WebAssembly function's name, the kind of its result, whether that is
#: returned in memory, and which word there tells of an error (or 0 if it cannot fail).
Call = tuple[str, str, bool, int]
GETTER_OR_METHOD, SETTER = False, True


def call_of(body: str) -> Call:
    """Read the body of one member in the JavaScript glue."""
    function = re.findall(r"wasm\.(?!__wbindgen)(\w+)\(", body)[0]
    wrapped = re.search(r"(\w+)\.__wrap\(", body)
    kinds = (kind for pattern, kind in RESULTS.items() if re.search(pattern, body))
    result = wrapped[1] if wrapped else next(kinds, "none")
    fails = re.search(r"if \(r(\d)\) \{[^}]*throw", body)
    return function, result, "retptr" in body, int(fails[1]) if fails else 0


def glue_members(glue: str, name: str) -> dict[tuple[bool, str], str]:
    """The body of each member of a class, by whether it is a setter, and its lower-case name."""
    text = glue[glue.index(f"\nclass {name} {{") :].partition("\n}\n")[0]
    members = re.findall(r"\n    (?:(static|get|set) )?(\w+)\(.*?\) \{(.*?)\n    \}", text, re.S)
    return {(kind == "set", key.lower().replace("_", "")): body for kind, key, body in members}


def members(glue: str, name: str) -> dict[str, object]:
    """How to call each member that a class has in both Python and JavaScript."""
    bodies = glue_members(glue, name)
    found: dict[str, object] = {"free": call_of(bodies[GETTER_OR_METHOD, "free"])}
    if (GETTER_OR_METHOD, "constructor") in bodies:
        found["new"] = call_of(bodies[GETTER_OR_METHOD, "constructor"])
    for member, value in vars(getattr(iced_x86, name)).items():
        key = RENAMED.get(member, member).lower().replace("_", "")
        if LEFT_OUT.fullmatch(member) or (GETTER_OR_METHOD, key) not in bodies:
            continue
        kind = {GetSetDescriptorType: "get", staticmethod: "static"}.get(type(value), "method")
        found[f"{kind} {member}"] = call_of(bodies[GETTER_OR_METHOD, key])
        if (SETTER, key) in bodies:
            found[f"set {member}"] = call_of(bodies[SETTER, key])
    return found


def main(package: Path) -> None:
    glue = re.sub(r"/\*\*.*?\*/", "", (package / "iced_x86.js").read_text("utf-8"), flags=re.S)
    classes = {name: members(glue, name) for name in CLASSES}
    # JavaScript has these elsewhere than Python does.
    classes["OpCodeInfo"]["new"] = call_of(
        glue_members(glue, "CodeExt")[GETTER_OR_METHOD, "opcode"]
    )
    instruction = glue_members(glue, "Instruction")
    for name in ("equals", "fpu_top_increment", "fpu_cond_writes_top", "fpu_writes_top"):
        classes["Instruction"][f"method {name}"] = call_of(
            instruction[GETTER_OR_METHOD, name.replace("_", "")]
        )
    tables = {
        name: {key: value for key, value in vars(table).items() if type(value) is int}
        for name, table in inspect.getmembers(iced_x86, lambda each: isinstance(each, ModuleType))
        if name[0].isupper()
    }
    for name, parts in (("members", classes), ("constants", tables)):
        lines = (
            f"{json.dumps(key)}:{json.dumps(value, separators=(',', ':'))}"
            for key, value in parts.items()
        )
        (PORTABLE / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    shutil.copyfile(package / "iced_x86_bg.wasm", PORTABLE / "iced.wasm")
    shutil.copyfile(package / "LICENSE.txt", PORTABLE / "LICENSE.txt")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
