"""The screen in this process, without a terminal. test_terminal.py has it on a real one."""

import asyncio
import random
import re
from concurrent.futures import wait

import pytest

from harness.debugger.screen import app as app_module
from harness.debugger.screen.app import DebuggerApp
from harness.debugger.screen.layout import terminal_size
from harness.debugger.screen.pane import Placed
from harness.debugger.transcript import Transcript
from tests.harness.debugger.test_stepping import AVERAGE, GREET
from tests.support.debugger import debugging, program
from tests.support.programs import source

NAMED = ("enter", "escape", "tab", "up", "down", "left", "right", "end", "pagedown", "delete")


class Screen:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    def press(self, keys):
        """Words are typed letter by letter, but for the names of keys. `_` is a space."""
        for word in keys.split():
            for key in [word] if word in NAMED else word.replace("_", " "):
                self.app.press(key, key if len(key) == 1 else None)

    async def text(self):
        await self.pilot.pause()
        width, height = self.app.size
        rows = [" " * width] * height
        for widget in self.app.query(Placed):
            left, top, columns, lines = widget.place
            for y in range(lines):
                row = rows[top + y]
                rows[top + y] = row[:left] + widget.render_line(y).text + row[left + columns :]
        return "\n".join(rows)

    async def shows(self, *patterns):
        text = await self.text()
        for pattern in patterns:
            assert re.search(pattern, text, re.M), f"{pattern} is not in\n{text}"

    async def click(self, pattern, times=1):
        rows = (await self.text()).split("\n")
        y, match = next((y, m) for y, row in enumerate(rows) if (m := re.search(pattern, row)))
        await self.pilot.click(offset=(match.start(match.lastindex or 0), y), times=times)


@pytest.fixture
def on_screen(monkeypatch):
    """Runs a scenario. Each command is waited for, however slow the machine is."""
    monkeypatch.setattr(app_module, "wait", lambda futures, _: wait(futures))

    def run(scenario, path, size=(80, 24), given=b""):
        monkeypatch.chdir(path.parent)

        async def main():
            with debugging(path.name, size=terminal_size(*size), given=given) as debugger:
                app = DebuggerApp(debugger)
                async with app.run_test(size=size) as pilot:
                    await scenario(Screen(app, pilot))
                app.worker.stop()

        asyncio.run(main())

    return run


def test_from_a_crash_back_to_its_cause(on_screen):
    async def scenario(screen):
        await screen.shows(r"12 ▶ +call clear", r"scores +70 90 60 80", r"s step .* q quit")
        screen.press("s sssss")
        await screen.shows(r"26╰▶ +jns", r"23╭→", r"jns is taken, as the result was not negative")
        screen.press("c")
        await screen.shows("CRASHED", "division by zero", r"48 ▶ +div", r"▶ div +count=0")
        screen.press("v pagedown")
        await screen.shows("Last instructions")
        screen.press("escape o enter")
        await screen.shows(
            "REWOUND", r"23 ▶ +mov dword", r"count becomes 0\. It was 4", r"count +4"
        )
        screen.press("o enter")
        await screen.shows(r"24 ▶ +add rdi, 4", "rdi becomes count")
        screen.press("e rdi enter &curved enter c")
        await screen.shows("exited with status 80", r"curved +75 95 65 85")
        screen.press("s")
        await screen.shows("has ended")

    on_screen(scenario, AVERAGE)


def test_the_mouse(on_screen):
    async def scenario(screen):
        await screen.click(r"(14) +call average")
        await screen.click("c continue")
        await screen.shows(r"●14 ▶", "Stopped at a breakpoint")
        await screen.click(r"70 (90)")
        await screen.shows(r"scores\[1\] = 0x5a = 90 = 'Z'")
        await screen.click("x format")
        await screen.shows("0x46 0x5a")
        await screen.click(r"rdi +(count)")
        await screen.click("o origin")
        await screen.shows(r"24 ▶ +add rdi")
        await screen.click(r"(_start) +average.asm:12")
        await screen.shows(r"12 ▷ +call clear")
        await screen.click(r"average.asm +(━)")
        await screen.shows("instruction 0 of")
        await screen.click("2 Registers", times=2)
        await screen.shows(r"rip 0000000000401000 +_start")

    on_screen(scenario, AVERAGE)


PACKING = """
    global _start
    section .data
    words: dw 0, 1, 2, 3, 4, 5, 6, 7, 1000, 1001, 1002, 1003, 1004, 1005, 1006, 1007
    section .text
    _start: vmovdqu ymm0, [words]
        vpackuswb ymm0, ymm0, ymm0
        vmovdqu [words], ymm0
"""


def test_a_ymm_register_has_the_lanes_of_its_last_use_and_is_never_cut_off(on_screen, tmp_path):
    async def scenario(screen):
        await screen.shows(r"vmovdqu +\[words\]=0, 1, 2, 3, 4, 5, 6, 7, 1000")
        screen.press("s")
        await screen.shows(r"ymm0 +i16 +0 +1 +2 .* 1007 *$")
        screen.press("s")
        await screen.shows(r"ymm0 +u8( +\d){16} *$", r"upper( +255){16} *$", "ymm0=0, 1, 2, 3")

    on_screen(scenario, source(tmp_path, PACKING))


@pytest.mark.system
def test_looking_around(on_screen):
    async def scenario(screen):
        screen.press("B compare_if_dword_[rdi]_<_0 enter c")
        await screen.shows(r"◐43 ▶", r"● compare if dword \[rdi\] < 0", r"main +greet.asm:30")
        screen.press("p dword_[rdi]_*_2 enter m list enter xl escape d")
        await screen.shows(
            r"dword \[rdi\] \* 2 +-20", r"30 +0 +-10 +-1", r"8b 07 +mov eax, dword \[rdi\]"
        )
        screen.press("d / mulsd enter T")
        await screen.shows("This is the start")
        screen.press("8 delete g 35 enter ts")
        await screen.shows(r"xmm0 +f64 +6.25")
        screen.press("7 l")
        await screen.shows(r"xmm0 +f32 +0.0 +2.390625")
        screen.press("p cou tab enter p nothing enter")
        await screen.shows("no symbol nothing")

    on_screen(scenario, GREET, size=(190, 50), given=b"5\n")


@pytest.mark.system
@pytest.mark.parametrize(
    "size", [(80, 24), (30, 6), pytest.param((120, 40), marks=pytest.mark.exhaustive)], ids=str
)
def test_no_keys_break_it(on_screen, size):
    chance = random.Random(size[0])
    keys = [*"sssnnifctSNIFCTbBwWopmexl/gdvz?12345678", *NAMED, "rsi enter", "1 enter"]

    async def scenario(screen):
        for _ in range(80):
            screen.press(chance.choice(keys))
        screen.press("escape escape escape")
        await screen.shows("s step|\\? keys")

    on_screen(scenario, AVERAGE if size[0] == 80 else GREET, size=size)


def test_a_struc_opens_into_its_fields(on_screen, tmp_path):
    data = "struc P\n.x: resw 1\n.y: resd 1\nendstruc\nsection .bss\np: resb P_size"

    async def scenario(screen):
        screen.press("s 4 enter down down")
        await screen.shows(r"p +x=0 y=-7", r"\.y -7", r"p\.y = 0xfffffff9")

    on_screen(scenario, program(tmp_path, "mov dword [p + P.y], -7", data))


def test_source_and_output_cannot_send_control_sequences(on_screen, tmp_path):
    write = "mov eax, 1 ; \x1b]0;source\a\nmov edi, 1\nlea rsi, [text]\nmov edx, 19\nsyscall"
    path = program(tmp_path, write, r"text: db `\e]52;c;eA==\a\e[31mred`")

    async def scenario(screen):
        for key in "ssssc":
            assert all(row.isprintable() for row in (await screen.text()).split("\n"))
            screen.press(key)
        await screen.shows(r"^ re\b")

    on_screen(scenario, path)


def test_the_transcript_shows_any_moment(monkeypatch):
    monkeypatch.setattr("harness.debugger.transcript.CHAPTER_BYTES", 1000)
    transcript, chance = Transcript((20, 4)), random.Random(2)
    seen = [""]
    for moment in range(1, 60):
        transcript.add_output(moment, f"é{moment}\r\n\x1b[".encode()[: chance.choice([1, 9])])
        seen.append(transcript.screen.text)
    for moment in [0, *chance.sample(range(len(seen)), 12), len(seen) - 1]:
        transcript.show(moment)
        assert transcript.screen.text == seen[moment]
    transcript.forget_after(5)
    transcript.add_output(6, b"\x1b[2J\x1b[Hnew")
    transcript.show(100)
    assert transcript.screen.text == "new"


def test_a_query_is_answered_however_it_is_split():
    output = b"some text first\x1b[6nand more"
    for size in (1, 3, 16, len(output)):
        transcript = Transcript((40, 4))
        pieces = (output[start : start + size] for start in range(0, len(output), size))
        answers = [transcript.add_output(moment, piece) for moment, piece in enumerate(pieces)]
        assert b"".join(answers) == b"\x1b[1;16R"
