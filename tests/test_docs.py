"""The docs' commands print what they show, their Python runs, and their links lead somewhere."""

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
RUN = [ROOT / "docs" / name for name in ("debugging.md", "strict.md", "testing.md")]
TEACHING = ROOT / "docs/teaching.md"
#: The options of other programs that the docs mention.
FOREIGN_OPTIONS = {"--foreign", "--install-extension", "--store", "--tb"}


def blocks(pages, language):
    pattern = rf"^```{language}\n(.*?)^```"
    return [block for page in pages for block in re.findall(pattern, page.read_text(), re.M | re.S)]


def assert_shows(output, shown):
    """Each line is there, in order; `...` stands for anything."""
    lines = iter(output.splitlines())
    for line in shown:
        pattern = ".*".join(map(re.escape, line.split("...")))
        assert any(re.fullmatch(pattern, each) for each in lines), f"{line!r} is not in:\n{output}"


def transcripts(pages):
    for block in blocks(pages, "console"):
        for transcript in re.split(r"^\$ ", block, flags=re.M)[1:]:
            command, *shown = transcript.splitlines()
            yield command, [line for line in shown if line != "..."]


def output_of(command, folder=ROOT):
    program, *arguments = shlex.split(command)
    if program == "cat":
        return (folder / arguments[0]).read_text("utf-8-sig")
    environment = {name: value for name, value in ENVIRONMENT.items() if "PYTEST" not in name}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    words = [sys.executable, "-m", program, *arguments]
    environment["COLUMNS"] = "80"
    return subprocess.run(
        words, cwd=folder, env=environment, text=True, timeout=100, **pipes
    ).stdout


@pytest.mark.parametrize(
    ("command", "shown"), [pytest.param(*each, id=each[0]) for each in transcripts(RUN)]
)
def test_a_command(command, shown):
    assert_shows(output_of(command), shown)


@pytest.mark.system
def test_the_commands_for_teachers(tmp_path):
    shutil.copytree(ROOT / "examples/assignment", tmp_path / "examples/assignment")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = -p harness.testing.plugin")
    for command, shown in transcripts([TEACHING]):
        assert_shows(output_of(command, tmp_path), shown)
    # The tests that the page shows pass on the model answer.
    (tests,) = blocks([TEACHING], "python")
    (tmp_path / "examples/assignment/test_largest.py").write_text(tests)
    assert "2 passed" in output_of("pytest examples/assignment -q", tmp_path)


def test_the_python(monkeypatch):
    monkeypatch.chdir(ROOT)
    examples = blocks([*RUN, TEACHING], "python")
    assert len(examples) > 5
    for example in examples:
        exec(example, {})


def test_each_option_that_is_spoken_of_exists(capsys):
    helps = [harness.run(game, "--help").stdout.decode() for game in BUNDLED]
    for name in COMMANDS:
        with pytest.raises(SystemExit):
            main([name, "--help"])
    helps += [capsys.readouterr().out, (ROOT / "harness/testing/plugin.py").read_text()]
    option = re.compile(r"(?<![\w-])--[a-z][a-z-]+")
    spoken = {name for page in PAGES for name in option.findall(page.read_text())}
    assert spoken - FOREIGN_OPTIONS <= set(option.findall(" ".join(helps)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, _, heading in (
        link.partition("#") for link in re.findall(r"\]\((?!http)(.*?)\)", page.read_text())
    ):
        path = page.parent / target if target else page
        assert path.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert heading in [
                re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
            ]
