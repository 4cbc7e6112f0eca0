"""iced as WebAssembly, held against the native package."""

import gc
import os
import random
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import ROOT

pytest.importorskip("wasmtime")
native = pytest.importorskip("iced_x86")

from harness.machine.portable import classes  # noqa: E402


def plain(value):
    """A result with its objects turned into their properties, so that it can be compared."""
    if isinstance(value, list):
        return [plain(each) for each in value]
    if type(value).__name__ not in classes._members():
        return value
    members = (member.split() for member in classes._members()[type(value).__name__])
    return {words[1]: getattr(value, words[1]) for words in members if words[0] == "get"}


def described(make, code):
    formatter = make("Formatter")(native.FormatterSyntax.NASM)
    formatter.hex_prefix, formatter.uppercase_hex = "0x", False
    factory, found = make("InstructionInfoFactory")(), []
    for raw in make("Decoder")(64, code, ip=0xFFFF_8000_0040_1000):
        info, encoder = factory.info(raw), make("Encoder")(64)
        try:
            encoded = encoder.encode(raw.copy(), 0xFFFF_8000_0000_0000), encoder.take_buffer()
        except ValueError:
            encoded = None
        form = make("OpCodeInfo")(raw.code)
        parts = [raw, form, info.used_memory(), info.used_registers(), raw.cpuid_features()]
        found.append((plain(parts), form.op_kinds(), formatter.format(raw), encoded))
    return found


def test_every_property_agrees_on_random_bytes():
    code = random.Random(1).randbytes(700)
    ours = described(classes.make_class, code)
    theirs = described(lambda name: getattr(native, name), code)
    assert len(ours) == len(theirs) > 200
    for mine, other in zip(ours, theirs, strict=True):
        assert mine == other


def test_the_harness_uses_nothing_that_it_lacks():
    text = "".join(path.read_text("utf-8") for path in (ROOT / "harness").rglob("*.py"))
    offered = {name for each in classes._members() for name in dir(classes.make_class(each))}
    lacking = {name for each in classes._members() for name in dir(getattr(native, each))} - offered
    assert "vsib" in lacking
    assert not lacking.intersection(re.findall(r"\b(?:raw|iced\.\w+(?:\(\w*\))?)\.(\w+)", text))
    named = set(re.findall(r"\biced\.([A-Z]\w+)", text))
    assert named <= {*classes._members(), *classes._constants()}


def test_the_tables_agree():
    for name, constants in classes._constants().items():
        assert constants == {k: v for k, v in vars(getattr(native, name)).items() if type(v) is int}


def test_threads_share_it_and_what_is_dropped_is_used_again():
    def decode(seed):
        code = random.Random(seed).randbytes(600)
        raws = list(classes.make_class("Decoder")(64, code))
        assert [raw.code for raw in raws] == [raw.code for raw in native.Decoder(64, code)]
        return max(raw.address for raw in raws)

    with ThreadPoolExecutor(4) as pool:
        highest = max(pool.map(decode, range(8)))
    gc.collect()
    assert max(map(decode, range(20))) < highest + (1 << 16)


@pytest.mark.system
def test_the_machine_works_on_it():
    tests = ["tests/harness/machine/test_assembler.py", "tests/harness/machine/test_cpu.py"]
    tests += ["examples/test_count_words.py"]
    environment = os.environ | {"HARNESS_PORTABLE_DECODER": "1"}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
