import contextlib

import pytest

import harness
from tests.support.levels import ROOM


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "room.level"
    path.write_text(ROOM)
    return path


@pytest.fixture
def edit(path):
    """Start the editor on `path`, with the cursor on the start, and type a script."""
    with contextlib.ExitStack() as sessions:

        def start(script="", *options, file=path, **settings):
            args = [*options, "--edit", file]
            game = sessions.enter_context(harness.start("baremetal", args, **settings))
            game.step(game.press(script) + 1)
            return game

        yield start
