"""Fixtures for the tests of both games and their platforms."""

import contextlib

import pytest

import harness
from harness.linux import syscalls
from harness.linux.calls import HANDLERS


@pytest.fixture
def meddle(monkeypatch):
    """Put a function in front of a system call. It may raise, or return other arguments."""

    def install(call, function):
        handler, count = syscalls.find(call)

        def meddling(kernel, *arguments):
            return handler(kernel, *(function(*arguments) or arguments))

        monkeypatch.setitem(HANDLERS, call, (meddling, count))
        syscalls.entry.cache_clear()

    yield install
    syscalls.entry.cache_clear()


class ReusedGame:
    """A run of the raycaster that can be put back to its start screen.

    Most of the cost of a short run is translating the game's code, which this does only once.
    """

    def __init__(self, arguments):
        self.session = harness.start("baremetal", arguments)
        self.session.step(2)
        self._at_start = self.session.process.machine.snapshot()

    def rewind(self, size):
        session = self.session
        session.process.machine.restore(self._at_start)
        session["picture_is_new"] = 1  # A write also restarts the session's history.
        session.resize(*size)
        session.signal("CONT")  # The game then sets up its terminal, its keys and its clock anew.
        session.step(2)
        return session


@pytest.fixture(scope="session")
def _spare_games():
    """For each command line, the games that no test is using."""
    spares = {}
    yield spares
    for games in spares.values():
        for game in games:
            game.session.process.close()


@pytest.fixture
def raycaster(_spare_games):
    """Gives the raycaster at its start screen. The test must leave it running, with no key due."""
    with contextlib.ExitStack() as stack:

        def start(*arguments, size=(80, 24)):
            spares = _spare_games.setdefault(arguments, [])
            game = spares.pop() if spares else ReusedGame(arguments)
            stack.callback(give_back, game, spares)
            return game.rewind(size)

        def give_back(game, spares):
            if game.session.status is None:
                spares.append(game)
            else:
                game.session.process.close()

        yield start
