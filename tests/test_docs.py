"""The docs' commands print what they show, their Python runs, and their links lead somewhere."""

import gc
import re
import shlex
import shutil
import subprocess
import sys

import pytest

import harness
from harness.cli import COMMANDS, main
from harness.programs import BUNDLED
from tests.support import ROOT
from tests.support.programs import ENVIRONMENT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
#: The pages whose examples run in the root of the repository.
REFERENCE = [ROOT / "docs" / name for name in ("debugging.md", "strict.md", "testing.md")]
TEACHING = ROOT / "docs/teaching.md"
#: The options of other programs that the docs mention.
FOREIGN_OPTIONS = {"--foreign", "--install-extension", "--store", "--tb"}


def blocks(pages, language):
    """The text of each fenced code block in that language."""
    pattern = rf"^```{language}\n(.*?)^```"
    return [
        block
        for page in pages
        for block in re.findall(pattern, page.read_text("utf-8"), re.M | re.S)
    ]


def assert_shows(output, shown):
    """Each line is there, in order; `...` stands for anything."""
    lines = iter(output.splitlines())
    for line in shown:
        pattern = ".*".join(map(re.escape, line.split("...")))
        assert any(re.fullmatch(pattern, each) for each in lines), f"{line!r} is not in:\n{output}"


def transcripts(pages):
    """Each command of the console blocks, with the lines that are shown under it."""
    for block in blocks(pages, "console"):
        for transcript in re.split(r"^\$ ", block, flags=re.M)[1:]:
            command, *shown = transcript.splitlines()
            yield command, [line for line in shown if line != "..."]


def pytest_output(arguments, folder):
    """From a process of its own, with no plugin but the harness's, as a reader has it."""
    environment = {name: value for name, value in ENVIRONMENT.items() if "PYTEST" not in name}
    plugins = ["--disable-plugin-autoload", "-p", "harness.testing.plugin"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *plugins, *arguments],
        cwd=folder,
        env=environment | {"COLUMNS": "80"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=100,
    )
    return done.stdout


@pytest.fixture
def output_of(capfd, monkeypatch):
    """Runs a command of the docs in a folder, and gives what it has printed."""

    def run(command, folder):
        program, *arguments = shlex.split(command)
        if program == "cat":
            return (folder / arguments[0]).read_text("utf-8-sig")
        if program == "pytest":
            return pytest_output(arguments, folder)
        assert program == "harness"
        monkeypatch.chdir(folder)
        main(arguments)
        printed = capfd.readouterr()
        return printed.out + printed.err

    thresholds = gc.get_threshold()  # `main` changes them
    yield run
    gc.set_threshold(*thresholds)


@pytest.mark.parametrize(
    ("command", "shown"), [pytest.param(*each, id=each[0]) for each in transcripts(REFERENCE)]
)
def test_a_command(output_of, command, shown):
    assert_shows(output_of(command, ROOT), shown)


@pytest.mark.system
def test_the_commands_for_teachers(output_of, tmp_path):
    shutil.copytree(ROOT / "examples/assignment", tmp_path / "examples/assignment")
    for command, shown in transcripts([TEACHING]):
        assert_shows(output_of(command, tmp_path), shown)


def test_the_page_for_teachers_quotes_the_example():
    (quoted,) = blocks([TEACHING], "python")
    assert quoted in (ROOT / "examples/assignment/test_largest.py").read_text("utf-8")


def test_the_python(monkeypatch):
    monkeypatch.chdir(ROOT)
    examples = blocks(REFERENCE, "python")
    assert len(examples) > 5
    for example in examples:
        exec(example, {})


def test_each_option_that_the_docs_mention_exists(capsys):
    helps = [harness.run(game, "--help").stdout.decode() for game in BUNDLED]
    for name in COMMANDS:
        with pytest.raises(SystemExit):
            main([name, "--help"])
    helps += [capsys.readouterr().out, (ROOT / "harness/testing/plugin.py").read_text()]
    option = re.compile(r"(?<![\w-])--[a-z][a-z-]+")
    mentioned = {name for page in PAGES for name in option.findall(page.read_text("utf-8"))}
    assert mentioned - FOREIGN_OPTIONS <= set(option.findall(" ".join(helps)))


def anchor_of(heading):
    """As GitHub makes it."""
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for link in re.findall(r"\]\((?!http)(.*?)\)", page.read_text("utf-8")):
        target, _, anchor = link.partition("#")
        path = page.parent / target if target else page
        assert path.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in map(anchor_of, headings), link
