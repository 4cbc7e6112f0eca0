import io
import json
import os
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from harness.cli import launch
from harness.cli.dap import _Parser, launcher_for
from harness.debugger.dap.connection import Connection
from harness.debugger.dap.session import OPTIONS, Session, command_line
from harness.errors import UsageError
from tests.support import ROOT, need
from tests.support.programs import ENVIRONMENT

CLIENT = "@vscode/debugadapter-testsupport@1.68.0"


@pytest.mark.system
def test_with_the_client_that_vs_code_tests_with():
    modules = ROOT / "build/node/node_modules"
    if not (modules / CLIENT.rpartition("@")[0]).is_dir():
        install = [need("npm"), "install", "--no-save", "--prefix", modules.parent, CLIENT]
        subprocess.run(install, check=True, timeout=300)
    script = Path(__file__).with_name("dap_client.js")
    environment = ENVIRONMENT | {"NODE_PATH": str(modules)}
    done = subprocess.run(
        [need("node"), script, sys.executable, ROOT],
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert (done.stdout, done.stderr) == ("passed\n", "")


def test_launch_takes_every_option_of_the_command_line():
    parser = _Parser(add_help=False)
    launch.add_arguments(parser, rewinds=True)
    samples = {"size": "9x9", "strict": True, "strictMemory": True, "env": {"A": "-b"}}
    samples |= {"cflags": "-O2", "frames": 3, "memory": 9, "disk": 9}
    defaults, reached = vars(parser.parse_args([])), set()
    for name in OPTIONS:
        parsed = vars(parser.parse_args(command_line({name: samples.get(name, ["x"])})))
        reached |= {key for key in parsed if parsed[key] != defaults[key]}
    assert reached | {"cwd"} == {action.dest for action in parser._actions if action.option_strings}


def test_what_is_not_the_protocol_is_refused():
    for text in (b"hello\n", b"Content-Length: 3\r\n\r\n[1]", b"Content-Length: 9\r\n\r\n{"):
        with pytest.raises(UsageError, match="not the Debug Adapter Protocol"):
            Session(Connection(io.BytesIO(text), io.BytesIO()), launcher_for).serve()


def test_the_extension_is_packed_with_every_launch_option(tmp_path):
    subprocess.run([sys.executable, ROOT / "editors/vsix.py", tmp_path / "x.vsix"], check=True)
    with ZipFile(tmp_path / "x.vsix") as archive:
        package = json.loads(archive.read("extension/package.json"))
        assert archive.read(f"extension/{os.path.basename(package['main'])}")
    (debugger,) = package["contributes"]["debuggers"]
    assert set(OPTIONS) <= set(debugger["configurationAttributes"]["launch"]["properties"])
