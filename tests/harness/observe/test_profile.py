import re
import subprocess

import harness
from harness.console.virtual import VirtualConsole
from harness.linux.process import Process
from harness.linux.settings import Settings
from harness.observe.calls import CallStack
from harness.programs import open_image
from harness.running.run import Run
from tests.support import need
from tests.support.programs import EXIT, PROGRAMS, command, source

WORKLOAD = PROGRAMS / "workload.asm"


def annotated(path, *options):
    """The counts that callgrind's own viewer reads from a file."""
    viewer = [need("callgrind_annotate"), "--threshold=100", "--auto=no", *options, path]
    rows = re.findall(
        r"^ *([\d,]+) .*:(\w+)(?:'2)?(?: \[.*)?$", subprocess.check_output(viewer, text=True), re.M
    )
    counts = {}
    for count, name in rows:
        counts[name] = counts.get(name, 0) + int(count.replace(",", ""))
    return counts


def test_counts_agree_with_valgrind(tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    valgrind = [
        need("valgrind"),
        "--tool=callgrind",
        "--show-below-main=yes",
        f"--callgrind-out-file={theirs}",
    ]
    subprocess.run([*valgrind, open_image(WORKLOAD).path], input=b"xy", capture_output=True)
    done = command("profile", WORKLOAD, "--callgrind", ours, "--by", "routine", input=b"xy")
    table = {
        row[-1]: (int(row[0]), int(row[2]), int(row[4]))
        for row in map(str.split, done.stdout.splitlines()[3:])
    }
    own = annotated(ours)
    assert own == {name: row[0] for name, row in table.items()}
    # Valgrind leaves out the three instructions of the block that exits.
    assert annotated(theirs) == own | {"_start": own["_start"] - 3}
    assert table["fib"] == (own["fib"], own["fib"], 25)
    assert table["_start"][1] == sum(own.values()) == annotated(ours, "--inclusive=yes")["_start"]


def test_rdtsc_is_counted_and_an_instruction_that_crashes_is_not(tmp_path):
    path = source(tmp_path, "global _start\n_start: call f\nf: rdtsc\nrdrand eax\nud2\n")
    rows = map(str.split, command("profile", path, "--by", "routine").stdout.splitlines())
    assert [" ".join(row) for row in rows if row] == [
        "3 instructions",
        "own inclusive calls routine",
        "2 66.7% 2 66.7% 1 f",
        "1 33.3% 3 100.0% 0 _start",
    ]


def test_lines_and_a_limit_in_the_middle_of_a_block(tmp_path):
    path = source(tmp_path, "global _start\n_start: nop\nagain: inc eax\ninc ebx\njmp again\n")
    done = command("profile", path, "--instructions", "600002", cwd=tmp_path)
    rows = [line.split() for line in done.stdout.splitlines()]
    assert (done.returncode, rows[0]) == (124, ["600,002", "instructions"])
    assert [row[-1] for row in rows if row[:1] == ["600,002"]] == ["instructions", "_start"]
    lines = {row[2]: row[0] for row in rows if len(row) > 2 and row[2].startswith("p.asm")}
    assert lines == {
        "p.asm:2": "1",
        "p.asm:3": "200,001",
        "p.asm:4": "200,000",
        "p.asm:5": "200,000",
    }


TANGLE = f"""
    global _start, leaf, hop, even, odd, escape
    _start: call leaf                   ; before it is known to end a tail call
        mov ebx, 200
    .again: call hop
        mov edi, ebx
        and edi, 7
        call even
        mov eax, ebx
        and eax, 3
        mov rbp, rsp
        call [table + rax * 8]
    .back: dec ebx
        jnz .again
        {EXIT}
    leaf: ret
    hop: mov eax, .on
        jmp rax
    .on: mov eax, leaf
        jmp rax
    even: dec edi
        jns odd
        ret
    odd: dec edi
        jns even
        call leaf
        ret
    escape: call .deeper
    .deeper: mov rsp, rbp
        mov eax, _start.back
        jmp rax
    section .data
    table: dq leaf, hop, odd, escape
"""


def test_the_added_code_keeps_the_same_costs_as_python_does(tmp_path):
    """Over tail calls, jumps through registers, a loop between two routines, and a `longjmp`."""
    image, costs = open_image(source(tmp_path, TANGLE)), []
    for listener in (None, lambda *_: None):
        run = Run(Process(image, VirtualConsole(), Settings()))
        stack = CallStack(run.process)
        stack.listener = listener
        with run.attach(stack):
            run.finish()
            stack.unwind()
        costs.append(dict(stack.costs()))
    assert costs[0] == costs[1]
    leaf = image.symbols["leaf"].address
    tail_calls = [cost for edge, cost in costs[0].items() if edge[1:] == (leaf, "jump")]
    assert tail_calls == [(250, 250, 250)]


def test_frames_add_up_to_the_machines_own_count():
    options = ("--size", "30x10", "--keys", "enter d*9", "--frames", "8", "--from-frame", "5")
    rows = [
        line.split()
        for line in command("profile", *options, "--by", "frame").stdout.splitlines()[3:]
    ]
    with harness.start(size=(30, 10)) as game:
        game.press("enter d*9")
        game.step(5)
        machine, expected = game.process.machine, []
        machine.count_instructions(True)
        for frame in (5, 6, 7):
            before = machine.count
            game.step(1)
            expected.append([f"{machine.count - before:,}", str(frame)])
    assert [row[::2] for row in rows] == expected
