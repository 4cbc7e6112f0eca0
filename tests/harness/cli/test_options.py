import pytest
from PIL import Image

import harness
from harness import cli
from harness.cli import main, parsing, run
from harness.console import keys
from tests.support import ROOT


def status_of(*arguments):
    try:
        return main(arguments)
    except SystemExit as stop:
        return stop.code


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("run missing", 126, "no such file"),
        ("run . ", 126, "not a regular file"),
        ("run one two", 126, "arguments go after --"),
        ("run --frames 1 --memory 1", 126, "see --memory"),
        ("run --size 0x5", 2, "a terminal is 1x1 to"),
        ("run --size wide", 2, "not COLUMNSxROWS"),
        ("run --keys wat", 2, "'wat' is not a key"),
        ("run --keys w*99999999", 2, "at most"),
        ("run --frames 1.5", 2, "not a whole number above 0"),
        ("run --timeout 1,5", 2, "not a number above 0"),
        ("run --screenshot a.jpg", 2, ".png or .gif"),
        ("run --screenshot missing/a.png", 2, "no folder missing"),
        ("run --frames 1 --write missing", 2, "not a folder"),
        ("run --frames 1 --env NO_SUCH_VARIABLE", 2, "not set"),
        ("run --frames 1 --env =1", 2, "has no name"),
        ("run --strict --strict-memory", 2, "not allowed with"),
        ("run --replay missing --env A=1", 2, "environment from the recording"),
        ("run --replay missing --record new", 2, "cannot be recorded"),
        ("check -- nothing", 2, "no comparison is called nothing"),
        ("README.md", 2, "harness run README.md"),
        ("run --replay missing", 125, "missing: No such file"),
        ("run --frames 9 --instructions 1000", 124, "limit of 1,000 instructions"),
        ("run --frames 1e15 --timeout 0.1", 124, "still running after 0.1 s"),
    ],
)
def test_an_error_names_its_cause(arguments, status, message, capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert status_of(*arguments.split()) == status
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("words", [[], ["a.asm", "b.c"]])
def test_a_run_with_no_options_gets_what_the_parser_would_give(words):
    _, options = cli._parse(["run", *words, "--", "-x", "--"])
    parsed = parsing.parse_options("run", "", run.add_arguments, words)
    assert vars(options) == vars(parsed) | {"arguments": ["-x", "--"]}


def test_a_closed_standard_output(capsys, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("sys.stdout", None)
        assert status_of("run") == 2
    assert "standard output is closed" in capsys.readouterr().err


def test_the_version(capsys):
    assert status_of("--version") == 0
    assert capsys.readouterr().out == f"harness {harness.__version__}\n"


def test_a_headless_run_prints_the_screen_of_the_same_session(capsys, tmp_path):
    script = "enter w*30 d*9 space"
    with harness.start() as game:
        game.press(script)
        game.step(60)
        game.screenshot(tmp_path / "api.png")
    for name in ("cli.png", "cli.gif"):
        picture = str(tmp_path / name)
        assert main(["run", "--keys", script, "--frames", "60", "--screenshot", picture]) == 0
        assert capsys.readouterr().out == game.screen.text + "\n"
    assert "POS:18,16  ANG:045" in game.screen.text
    assert (tmp_path / "api.png").read_bytes() == (tmp_path / "cli.png").read_bytes()
    with Image.open(tmp_path / "cli.gif") as film:
        assert film.n_frames > 10


def test_a_session_cannot_shrink_to_nothing():
    with harness.start() as game, pytest.raises(harness.UsageError, match="not 0x0"):
        game.resize(0, 0)


def test_key_scripts():
    script = "W*2 * wait Enter 'a b'*2 ctrl-c hold-w release-up"
    typed = [b"W", b"W", b"*", b"", b"\r", *[b"a", b" ", b"b"] * 2, b"\3"]
    assert keys.parse(script) == [*typed, b"\x1b[119;1:1u", b"\x1b[1;1:3A"]
