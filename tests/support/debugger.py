"""The debugger's core on a small program, in this process."""

from contextlib import contextmanager

from harness.cli.dap import launcher_for
from harness.debugger.core import Debugger
from tests.support.programs import source


@contextmanager
def debugging(*words, size=(80, 22), given=None):
    """`words` are a program and options, as on the command line."""
    debugger = Debugger(launcher_for([*map(str, words)], []), size, given)
    try:
        yield debugger
    finally:
        debugger.close()


def program(folder, code, data=""):
    """A whole program around some code."""
    head = f"default rel\nglobal _start\nsection .data\n{data}\nsection .text\n_start:\n"
    return source(folder, f"{head}{code}\nmov eax, 60\nxor edi, edi\nsyscall\n")


def line(debugger):
    """The text of the line that it stands at, without its comment."""
    return " ".join(debugger.sources.line_at(debugger.address).text.partition(";")[0].split())


def number(debugger, expression):
    return debugger.inspector.evaluate(expression).number


def shown(debugger, expression):
    return debugger.inspector.formatter.text(debugger.inspector.evaluate(expression))


def run_to(debugger, text, backwards=False):
    """To the first line that has this text."""
    from harness.binary.lines import Line

    for path in debugger.sources.files:
        for index, each in enumerate(debugger.sources.text(path)):
            if text in " ".join(each.split()):
                return debugger.run_to(Line(path, index + 1), backwards)
    raise LookupError(text)
