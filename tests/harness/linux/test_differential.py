"""Whole programs, compared with the host's own Linux."""

import gzip
import random

import pytest

from tests.support import need, sweep
from tests.support.differential import compare, native_only

pytestmark = native_only

#: With the status that each must end in, so that the two runs cannot both fail in the same way.
FAMILIES = {"files": 0, "folders": 0, "devices": 141, "memory": 0, "signals": 134, "timers": 0}
FAMILIES |= {"identity": 0, "legacy": 42}


@pytest.mark.parametrize("family", FAMILIES)
def test_system_calls(family, compiled, tmp_path):
    outcome = compare(tmp_path, compiled("syscalls.c"), family, stdin=b"input")
    assert outcome.status == FAMILIES[family]


@pytest.mark.parametrize(
    "build",
    [
        ("gcc",),
        ("musl-gcc",),
        pytest.param(("gcc", "-static-pie", "-s"), marks=pytest.mark.system),
        pytest.param(("gcc", "-static", "-fuse-ld=lld"), marks=pytest.mark.exhaustive),
    ],
    ids=" ".join,
)
def test_c_libraries_and_linkers(build, compiled, tmp_path):
    if "-fuse-ld=lld" in build:
        need("ld.lld")
    outcome = compare(tmp_path, compiled("syscalls.c", *build), "library", stdin=b"30 1 200\n7")
    assert outcome.stdout[0] == b"1 0.841470984808 1\n"


def test_musl_takes_signals(compiled, tmp_path):
    assert compare(tmp_path, compiled("syscalls.c", "musl-gcc"), "signals").status == 134


TEXT = b"".join(b"%d word%d,%d\n" % (n * 7919 % 101, n % 7, n) for n in range(300))
NOISE = random.Random(1).randbytes(20_000)
FILES = {"text": TEXT, "noise": NOISE, "d/other": TEXT.replace(b"word3", b"x")}
FILES["packed.gz"] = gzip.compress(TEXT, mtime=0)
APPLETS = [
    ["awk", "{ sum[$2] += $1; all += sqrt($1) } END { print length(sum), all }", "text"],
    ["sed", "-i", "s/word\\([0-3]\\)/\\1/", "text"],
    ["sh", "-c", "for i in 1 2; do echo $((i * 3)) >> out; done; read a b; echo $b; exit 3"],
    ["dc", "-e", "2 100 ^ p"],
    *map(
        str.split,
        """sort -n -k1 | gzip -c noise | gunzip packed.gz | bzip2 -c text | cat noise - | wc text
        | grep -rn word3, text d | head -c 100 noise | tail -n 3 text | cut -d, -f2 | tr a-z A-Z
        | uniq -c | sha256sum noise | md5sum text | base64 noise | od -x -N 99 noise | tac text
        | diff text d/other | cmp text d/other | cp -a d copy | mv text d | rm -r d | mkdir -p a/b/c
        | ln -s text link | chmod -R go-r d | touch new | ls -R | find . -name other | tee copy
        | dd if=noise of=part bs=1k skip=2 count=3 | stat -c %s,%Y,%F text | seq 1 0.5 4
        | date -u -d @1000000000 | realpath d/../text | cat missing | sleep 0.01""".split("|"),  # noqa: SIM905
    ),
]
#: The others mostly compute, and make few system calls that these do not.
WIDE_RANGING = "awk sed sh cat gunzip grep cp mv rm ln chmod touch ls dd stat realpath sleep"
IN_CI = [command for command in APPLETS if command[0] in WIDE_RANGING.split()]


@pytest.mark.parametrize("command", sweep(APPLETS, in_ci=IN_CI), ids=lambda command: command[0])
def test_busybox(command, tmp_path):
    in_process = command[0] not in ("sh", "sleep")
    given = {"stdin": TEXT, "files": FILES, "in_process": in_process}
    outcome = compare(tmp_path, need("busybox"), *command, **given)
    assert outcome.status != 127, "this busybox lacks the applet"
