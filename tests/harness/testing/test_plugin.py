import subprocess
import sys

import pytest

from tests.support.programs import ENVIRONMENT, source

COUNTER = """
    section .data
    global bump
    n: dq 0
    section .text
    bump: inc qword [n]
        mov rax, [n]
        ret
    sign: xor eax, eax
        test rdi, rdi
        jz .done
        js .negative
        inc eax
    .done: ret
    .negative: dec rax
        ret
    lopsided: call bump
        ret
"""
TESTS = """
    from hypothesis import given, settings, strategies

    def test_once(program):
        assert program.call("bump").rax == 1

    def test_again(program):
        assert program.call("bump").rax == 1

    @settings(max_examples=5, database=None)
    @given(strategies.integers(1, 99))
    def test_each_example(program, value):
        assert program.call("bump").rax == program.call("sign", value).rax

    def test_zero(program):
        assert program.call("sign", 0).rax == 0
"""


#: Loading every installed plugin would take longer than most of these tests. So would the full
#: garbage collections that the plugin for unraisable exceptions makes at the end.
PLUGIN = [
    *("--disable-plugin-autoload", "-p", "harness.testing.plugin"),
    *("-p", "no:unraisableexception", "-p", "no:cacheprovider"),
]


def run_pytest(folder, *options, workers="0"):
    plugin = PLUGIN if workers == "0" else [*PLUGIN, "-p", "xdist", "-n", workers]
    environment = {name: value for name, value in ENVIRONMENT.items() if "PYTEST" not in name}
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *plugin, *options],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=120,
    )


@pytest.mark.parametrize("workers", [pytest.param("0", marks=pytest.mark.exhaustive), "2"])
def test_fresh_programs_and_coverage(tmp_path, workers):
    path = source(tmp_path, COUNTER, "counter.asm")
    source(tmp_path, TESTS, "test_counter.py")
    done = run_pytest(
        tmp_path, "--asm-cov-lcov", "out/lcov.info", "--asm-cov-min=70", workers=workers
    )
    assert "4 passed" in done.stdout
    (row,) = (line for line in done.stdout.splitlines() if line.startswith("counter.asm"))
    assert row.split() == ["counter.asm", "9/13", "69%", "3/4", "75%", "14-17"]
    assert done.returncode == 1
    lcov = (tmp_path / "out/lcov.info").read_text().splitlines()
    assert {f"SF:{path}", "DA:5,1", "DA:14,0", "BRDA:11,0,0,0", "BRDA:11,0,1,1", "LH:9"} <= {*lcov}


def test_the_marker_and_what_a_failure_shows(tmp_path):
    source(tmp_path, COUNTER, "my code.asm")
    tests = """
        import pytest

        @pytest.mark.asm("my code.asm", strict=False)
        def test_lax(program):
            program.call("lopsided")

        @pytest.mark.asm(["my code.asm"])
        def test_strict(program):
            program.call("lopsided")

        @pytest.mark.asm("my code.asm")
        def test_typo(program):
            program.call("negative")

        def test_loaded_here():
            import harness
            harness.load("my code.asm").call("lopsided")

        def test_unmarked(program):
            pass
    """
    source(tmp_path, tests, "test_other.py")
    source(tmp_path, "ret ret", "broken.asm")
    source(tmp_path, "def test_found_but_broken(program): pass", "test_broken.py")
    output = run_pytest(tmp_path, "--asm-strict").stdout
    assert "3 failed, 1 passed, 2 errors" in output
    assert "did you mean sign.negative?" in output
    assert "at lopsided (my code.asm:16)" in output
    broken, _, unmarked = output.partition("ERROR at setup of test_unmarked")
    assert "broken.asm:1: error" in broken
    assert "Name the file with" not in broken
    assert "Name the file with" in unmarked
    assert "program.py" not in output
    assert "1 failed, 3 passed, 2 errors" in run_pytest(tmp_path, "--asm-strict-memory").stdout


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--asm-cov-source=missing", "ERROR: --asm-cov-source missing: "),
        ("--asm-cov-omit=missing", "ERROR: --asm-cov-omit missing: "),
        ("--asm-cov-lcov=.", "ERROR: --asm-cov-lcov .: "),
        ("--asm-submissions=missing", "ERROR: --asm-submissions missing: "),
        ("--asm-submissions=.", "it holds no submissions"),
        ("--asm-csv=marks.csv", "need --asm-submissions"),
        ("--asm-only=ann", "need --asm-submissions"),
    ],
)
def test_a_wrong_option_is_refused_before_the_tests(tmp_path, monkeypatch, capsys, option, message):
    monkeypatch.chdir(tmp_path)
    assert pytest.main([*PLUGIN, option]) == pytest.ExitCode.USAGE_ERROR
    assert message in capsys.readouterr().err


def test_a_part_of_a_name_picks_no_submission(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Ann Lee_123").mkdir()
    options = "--asm-submissions=.", "--asm-only=ann"
    assert pytest.main([*PLUGIN, *options]) == pytest.ExitCode.USAGE_ERROR
    assert "did you mean 'Ann Lee_123'?" in capsys.readouterr().err


def test_omitted_files_are_left_out_of_the_table_the_lcov_and_the_minimum(tmp_path):
    for folder in ("vendor", "vendor2"):
        (tmp_path / folder).mkdir()
    source(tmp_path, "global f\nf: ret", "vendor2/own.asm")
    source(tmp_path, "global unused\nunused: nop\nret", "vendor/theirs.asm")
    tests = """
        import pytest

        @pytest.mark.asm("vendor2/own.asm", "vendor/theirs.asm")
        def test_f(program):
            program.call("f")
    """
    source(tmp_path, tests, "test_own.py")
    done = run_pytest(tmp_path, "--asm-cov-omit=vendor", "--asm-cov-min=100", "--asm-cov-lcov=out")
    assert done.returncode == 0, done.stdout
    for report in (done.stdout, (tmp_path / "out").read_text()):
        assert "own.asm" in report
        assert "theirs.asm" not in report


def test_coverage_after_a_fault_and_with_data_among_the_code(tmp_path):
    code = """\
        f: mov rax, [rdi]
            mov rax, [rsi]
            times 2 inc rax
            ret
        g: ud2
            ret
        pi: dt 3.14
        text db"x"
    """
    tests = """
        import harness, pytest

        def test_f(program):
            for arguments in [(0, 0), (bytes(8), 0)]:
                with pytest.raises(harness.Crash):
                    program.call("f", *arguments)
            program.call("f", bytes(8), bytes(8))

        def test_g(program):
            for _ in range(2):
                with pytest.raises(harness.Crash):
                    program.call("g")

        @pytest.mark.asm(sead=1)
        def test_typo(program):
            pass
    """
    source(tmp_path, code, "a.asm")
    source(tmp_path, tests, "test_a.py")
    output = run_pytest(tmp_path, "--asm-cov").stdout
    (row,) = (line for line in output.splitlines() if line.startswith("a.asm"))
    assert row.split() == ["a.asm", "5/6", "83%", "-", "6"]
    assert "2 passed, 1 error" in output
    assert "the asm marker has no option sead" in output
