"""A copy of a level is never more open than the level, even for a moment."""

import pytest


@pytest.mark.parametrize(("name", "mode"), [("room.level", 0o600), ("new.level", 0o666)])
def test_the_temporary_file_is_created_private_unless_the_level_is_new(edit, path, name, mode):
    game = edit("right k", file=path.with_name(name))
    game.press("s")
    calls = [
        step.registers
        for step in game.trace(2, routine="write_sibling")
        if step.instruction.mnemonic == "syscall"
    ]
    assert [call["rdx"] for call in calls if call["rax"] == game["SYS_OPEN"]] == [mode]
