import random
from pathlib import Path

import pytest

from harness.debugger.inspector import GENERAL
from harness.debugger.stops import Reason
from harness.errors import BuildError, UsageError
from tests.support import ROOT
from tests.support.debugger import debugging, line, number, program, run_to
from tests.support.programs import PROGRAMS

WORKLOAD, AVERAGE = PROGRAMS / "workload.asm", ROOT / "examples/average.asm"
GREET = Path(__file__).with_name("programs") / "greet.asm"


def state(debugger):
    registers = [debugger.execution.register(name) for name in (*GENERAL, "rip", "rflags", "ymm1")]
    variables = [debugger.inspector.variable(each).data for each in debugger.inspector.variables]
    return registers, variables, debugger.transcript.screen.text


@pytest.mark.parametrize(
    ("path", "over"),
    [
        *((path, over) for path in (WORKLOAD, PROGRAMS / "learner.asm") for over in (False, True)),
        (GREET, False),
        pytest.param(GREET, True, marks=pytest.mark.exhaustive),
    ],
    ids=lambda value: getattr(value, "stem", None),
)
def test_steps_backwards_retrace_the_steps_forwards(path, over):
    with debugging(path, given=b"4\n") as debugger:
        states = []
        while not debugger.ended and len(states) < 400:
            states.append(state(debugger))
            debugger.step(over)
        assert debugger.ended
        if path.stem == "learner" and over:
            states = states[-3:]  # Going forwards a step enters a signal's handler.
        for expected in reversed(states):
            debugger.step(over, backwards=True)
            assert state(debugger) == expected
        debugger.resume(backwards=True)
        assert debugger.step(backwards=True).reason is Reason.START


def test_a_moment_is_the_same_by_any_way_there():
    chance, seen = random.Random(1), {}
    with debugging(WORKLOAD, given=b"abcd") as debugger:
        debugger.breakpoints.add("fib.done", "eax == 3")
        debugger.watch(debugger.inspector.evaluate("total"))
        moves = [
            lambda back: debugger.step(chance.random() < 0.5, back, chance.random() < 0.5),
            lambda back: debugger.step(False, back),
            debugger.resume,
            debugger.step_out,
            lambda _: debugger.seek(chance.randrange(400)),
            lambda _: debugger.origin(debugger.inspector.register(chance.choice(GENERAL))),
        ]
        revisits = 0
        for _ in range(200):
            try:
                chance.choice(moves)(chance.random() < 0.4)
            except UsageError:
                continue
            revisits += debugger.execution.now in seen
            assert seen.setdefault(debugger.execution.now, state(debugger)) == state(debugger)
        assert revisits > 50 and len(seen) > 30


def test_over_and_out_tell_the_calls_of_a_recursion_apart():
    with debugging(WORKLOAD) as debugger:
        run_to(debugger, "dec edi")
        debugger.step()
        depth = len(debugger.frames)
        debugger.step(over=True)
        assert (line(debugger), number(debugger, "eax")) == ("mov ebx, eax", 5)
        debugger.step(backwards=True)
        assert (line(debugger), len(debugger.frames)) == ("ret", depth + 1)
        debugger.step_out(backwards=True)
        assert (line(debugger), number(debugger, "edi")) == ("call fib", 5)
        debugger.step_out()
        assert (line(debugger), number(debugger, "eax")) == ("mov [total], rax", 8)
        with pytest.raises(UsageError, match="_start was not called"):
            debugger.step_out()


def test_a_rep_is_one_step_and_one_hit(tmp_path):
    code = "lea rdi, [block]\nmov ecx, 100000\nfill: rep stosb\nnop"
    with debugging(program(tmp_path, code, "block: times 100000 db 1")) as debugger:
        run_to(debugger, "rep stosb")
        debugger.step()
        assert line(debugger) == "nop"
        debugger.step(backwards=True)
        assert number(debugger, "rcx") == 100000
    with debugging(WORKLOAD, given=b"") as debugger:
        run_to(debugger, "rep movsb")
        debugger.breakpoints.add(hex(debugger.address))
        assert debugger.resume().reason is Reason.EXITED
        assert debugger.resume(backwards=True).reason is Reason.BREAKPOINT
        assert number(debugger, "rcx") == 8


def test_the_library_is_passed_and_its_callbacks_are_not():
    with debugging(GREET, given=b"4\n") as debugger:
        assert line(debugger) == "push rbx"
        run_to(debugger, "call scanf")
        for backwards, text in ((True, "call scanf"), (False, "lea rdi, [list]")):
            for _ in range(30):
                debugger.step(by_line=False)
            assert [frame.name for frame in debugger.frames] == ["scanf", "main"]
            assert (debugger.shown_level, debugger.own_level) == (0, 1)
            debugger.step(backwards=backwards)
            assert line(debugger) == text
        run_to(debugger, "call qsort")
        debugger.step()
        assert (debugger.frames[0].name, debugger.frames[-1].name) == ("compare", "main")
        debugger.step_out()
        assert line(debugger) == "lea rdi, [answer]"
        assert debugger.resume().text.endswith("exited with status 7.")
        assert debugger.transcript.screen.text == "How many? 4 times -10, and 6.25"
        assert number(debugger, "count") == 4


def test_breakpoints_by_line_label_and_condition():
    with debugging(AVERAGE) as debugger:
        file = debugger.current_file()
        for text in ("average.asm:22 if ecx == 1", "curve", "44"):
            debugger.breakpoints.add_typed(text, file)
        visits = []
        for backwards in (False, False, False, True, True):
            assert debugger.resume(backwards).reason is Reason.BREAKPOINT
            visits.append(debugger.sources.line_at(debugger.address).number)
        assert visits == [23, 30, 44, 30, 23]
        assert number(debugger, "rdi - &curved") == 12
        for text, problem in {
            "99": "no code at or after line 99",
            "other.asm:3": "no source file other.asm",
            "count": "count is not code",
            "curv": "did you mean curve",
            "23 if ecx = 1": "write ==",
        }.items():
            with pytest.raises(UsageError, match=problem):
                debugger.breakpoints.add_typed(text, file)
        debugger.breakpoints.add("curve.next", "[rcx]")
        debugger.resume()
        debugger.breakpoints.add("average", "[rcx]")
        assert "condition failed" in debugger.resume().text


def test_a_watchpoint_stops_for_changes_only():
    with debugging(AVERAGE) as debugger:
        debugger.watch(debugger.inspector.evaluate("curved"))  # Its zeros are only rewritten.
        debugger.watch(debugger.inspector.evaluate("count"))
        assert debugger.resume().text == "count changed from 4 to 0."
        assert line(debugger) == "add rdi, 4"
        assert debugger.resume().reason is Reason.SIGNAL
        assert debugger.resume(backwards=True).text == "This changes count from 4 to 0."
        assert (line(debugger), number(debugger, "count")) == ("mov dword [rdi], 0", 4)


def test_all_of_a_large_variable_is_watched(tmp_path):
    path = program(tmp_path, "inc byte [big + 2999999]", "section .bss\nbig: resb 3000000")
    with debugging(path) as debugger:
        debugger.watch(debugger.inspector.listed(debugger.inspector.variables[0]))
        assert debugger.resume().text == "big[2999999] changed from 0 to 1."


def test_a_crash_is_explained_and_can_be_left_either_way(tmp_path):
    with debugging(AVERAGE) as debugger:
        for _ in range(2):
            stop = debugger.resume()
            assert "SIGFPE" in stop.summary and "Backtrace" in stop.text
            assert line(debugger) == "div dword [count]"
            debugger.step(backwards=True)
            assert line(debugger) == "xor edx, edx"
        debugger.resume()
        assert "killed by SIGFPE" in debugger.resume().summary
        with pytest.raises(UsageError, match="has ended"):
            debugger.step()
    with debugging(program(tmp_path, "call f\nf: push 5\nret")) as debugger:
        assert debugger.resume().is_failure
        assert line(debugger) == "ret"
        debugger.step(backwards=True)
        assert (line(debugger), number(debugger, "[rsp]")) == ("ret", 5)


def test_a_strict_finding_stops_at_each_visit():
    with debugging(AVERAGE, "--strict") as debugger:
        for _ in range(2):
            stop = debugger.resume()
            assert stop.reason is Reason.FINDING and "count" in stop.summary
            assert (line(debugger), number(debugger, "ecx")) == ("mov dword [rdi], 0", 0)
            debugger.step(backwards=True)
            assert line(debugger) == "jns .next"
        debugger.resume()
        assert "SIGFPE" in debugger.resume().summary


def test_a_finding_at_a_return_is_shown_at_the_return(tmp_path):
    path = program(tmp_path, "call f\njmp done\nf: inc ebx\nret\ndone:")
    with debugging(path, "--strict") as debugger:
        assert "rbx" in debugger.resume().summary
        assert (line(debugger), len(debugger.frames)) == ("ret", 2)
        debugger.origin(debugger.inspector.register("rbx"))
        assert line(debugger) == "f: inc ebx"


def test_an_edit_in_the_past_begins_another_future():
    with debugging(GREET, given=b"4\n") as debugger:
        debugger.resume()
        with pytest.raises(UsageError, match="step back first"):
            debugger.edit(debugger.inspector.evaluate("count"), "1")
        debugger.resume(backwards=True)
        debugger.edit(debugger.inspector.evaluate("list"), "3, 2, -1")
        debugger.edit(debugger.inspector.evaluate("ask"), '"Ready? "')
        run_to(debugger, "mulsd")
        debugger.edit(debugger.inspector.evaluate("ratio"), "0")
        for _ in range(2):  # The second time it is replayed, edits and all.
            debugger.resume()
            assert debugger.transcript.screen.text == "Ready? 4 times -1, and 6.25"
            debugger.resume(backwards=True)
            assert debugger.transcript.screen.text == ""


def test_a_restart_rebuilds_and_breakpoints_follow_their_lines(tmp_path):
    path = program(tmp_path, "mov eax, 1\nmov ebx, 2\nlast: mov [total], ebx", "total: dd 0")
    with debugging(path) as debugger:
        run_to(debugger, "mov ebx, 2")
        debugger.breakpoints.add(debugger.sources.line_at(debugger.address))
        debugger.breakpoints.add("last")
        debugger.watch(debugger.inspector.evaluate("total"))
        good = path.read_text()
        path.write_text(good + "mov eax,")
        with pytest.raises(BuildError):
            debugger.restart()
        assert debugger.step().reason is Reason.STEP
        edited = good.replace("mov eax, 1", "nop\nnop\nmov eax, 9").replace("last: ", "")
        path.write_text(edited.replace("total: ", "dq 0\ntotal: "))
        assert "The breakpoint at last is off" in debugger.restart().text
        debugger.resume()
        assert (line(debugger), number(debugger, "eax")) == ("mov ebx, 2", 9)
        assert debugger.resume().text == "total changed from 0 to 2."
