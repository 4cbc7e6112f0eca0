"""`harness check`, with sound games and with broken ones."""

import re
import subprocess
import sys

import pytest

import harness
from harness import programs
from harness.cli import main
from harness.model.raycaster import weapons
from tests.support import ROOT


@pytest.fixture
def check(capsys):
    def run(*arguments):
        status = main(["check", *arguments])
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def patch(tmp_path, monkeypatch):
    """Stand in for the game with a copy in which a routine begins with other bytes."""

    def apply(routine, code):
        start = harness.load("baremetal").read(routine, 32)
        image = programs.open_image("baremetal").data
        assert image.count(start) == 1
        (tmp_path / "baremetal").write_bytes(image.replace(start, code + start[len(code) :]))
        monkeypatch.setattr(programs, "GAMES", tmp_path)

    return apply


def rows(output):
    return dict(re.findall(r"^(\w+:\w+) +(ok|FAILED) ", output, re.M))


def test_it_is_narrowed_by_name_and_by_pattern(check):
    status, output = check("abs_val", "baremetal:int_*")
    assert status == 0
    assert [*rows(output)] == [
        f"baremetal:{n}" for n in ("abs_val", "int_to_ascii", "int_to_padded")
    ]
    assert "The model agrees" in output and "\x1b" not in output


def test_it_lists_what_there_is(check):
    status, output = check("--list", "baremetal")
    assert status == 0 and not rows(output)
    assert re.search(r"^baremetal:cast_ray +all 360 angles", output, re.M)


def test_an_unknown_name_is_refused_before_anything_runs(check):
    status, output = check("abs_val", "cast_rey")
    assert status == 2 and "cast_rey" in output and not rows(output)


@pytest.mark.parametrize("effort", ["0", "-1", "nan", "1e9", "much"])
def test_a_senseless_effort_is_refused(check, effort):
    with pytest.raises(SystemExit) as caught:
        check("--effort", effort)
    assert caught.value.code == 2


def test_effort_multiplies_the_random_cases(check):
    assert " 500 " in check("elapsed_ns")[1]
    assert " 1,500 " in check("elapsed_ns", "--effort", "3")[1]


def test_a_wrong_result_fails_with_its_inputs_and_the_rest_still_run(check, patch):
    patch("abs_val", bytes.fromhex("4889f8 c3"))  # mov rax, rdi; ret
    status, output = check("abs_val", "elapsed_ns")
    assert status == 1
    assert rows(output) == {"baremetal:abs_val": "FAILED", "baremetal:elapsed_ns": "ok"}
    assert f"result is {2**64 - 1}; the model has 1\ngiven\n  rdi = -1\n" in output


def test_a_broken_rule_of_the_calling_convention_is_a_failure_too(check, patch):
    patch("abs_val", bytes.fromhex("31db c3"))  # xor ebx, ebx; ret
    status, output = check("abs_val")
    assert status == 1 and "failed in case 1" in output and "rbx" in output


def test_a_mismatch_in_play_comes_again_from_its_command_and_moves_with_the_seed(
    check, monkeypatch
):
    monkeypatch.setattr(weapons, "SHOT_DAMAGE", 33)

    def report(*arguments):
        status, output = check(*arguments)
        assert status == 1
        return output[output.index("differs from") : output.rindex("\n\n")]

    first = report("lut_mul", "play_generated", "--seed", "7")
    found = re.match(
        r".* at tick \d+:\n  sprites\[\d+\].health is (\d+); the model has (\d+)\n", first
    )
    assert int(found[2]) - int(found[1]) == 1
    assert "key_shoot=1" in first
    assert report(*first.partition("again: harness check ")[2].split()) == first
    assert report("play_generated").partition("To see")[0] != first.partition("To see")[0]


def test_a_terminal_gets_a_progress_bar(check, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    status, output = check("abs_val", "elapsed_ns")
    assert status == 0 and "1/2" in output and "baremetal:elapsed_ns" in output


def test_it_needs_no_test_tools():
    script = """
import sys
sys.modules.update(hypothesis=None, pytest=None, rich=None)
from harness.cli import main
sys.exit(main(["check", "cell_at", "--strict"]))
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
