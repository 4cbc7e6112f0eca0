"""What the terminal layer does when a system call fails, through the harness."""

import pytest

import harness
from harness.linux.numbers import Errno
from tests.support.picture import intended, shown
from tests.support.pty import Display

SIZE = 60, 12
TCSETS = 0x5402


@pytest.fixture
def game():
    with harness.start(size=SIZE) as game:
        yield game


def failing(*errors, when=lambda *_: True):
    """Fails with each of these in turn, and then no more."""
    left = list(errors)

    def function(*arguments):
        if left and when(*arguments):
            raise Errno(left.pop(0))

    return function


def setting_the_terminal(descriptor, request, argument):
    return request == TCSETS


def test_short_and_refused_writes_lose_nothing(game, meddle):
    meddle("write", lambda descriptor, address, length: (descriptor, address, min(length, 97)))
    meddle("write", failing("EAGAIN", "EINTR", "EAGAIN", "EAGAIN"))
    game.step(game.press("wait enter d d") + 2)
    display = Display(*SIZE)
    display.feed(game.output)
    assert "ANG:010" in game.screen.text
    assert shown(display) == intended(game.read)


@pytest.mark.parametrize("call", ["read", "write"])
def test_a_terminal_that_has_gone_ends_the_game(game, meddle, call):
    game.step(2)
    meddle(call, failing("EIO"))
    game.step(game.press("enter") + 70)  # it waits a second for the answer to a lost question
    assert (game.status, game.screen.alternate) == (1, False)


def test_raw_mode_is_asked_for_again_after_a_signal(game, meddle):
    meddle("ioctl", failing("EINTR", "EINTR", when=setting_the_terminal))
    game.step(game.press("wait enter d") + 1)
    assert (game.status, game["player_angle"]) == (None, 5)


def test_without_raw_mode_the_screen_is_left_alone(game, meddle):
    meddle("ioctl", failing("EIO", when=setting_the_terminal))
    game.step(2)
    assert (game.status, game.output) == (1, b"")
