"""The raycaster against the original, ujjwalvivek/baremetal at ed9a1c6."""

import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

import harness
from bench.common import HARNESS, ROOT, Row
from bench.terminal import play

REST, TICKS = 30, 72
MOVES = {"idle": "wait", "walk": "w", "turn": "d"}
#: The original's means per tick, by the same method, for each of the moves.
ORIGINAL = {
    (80, 24): {"bytes": (9_278, 9_385, 9_230), "instructions": (146_558, 148_007, 147_706)},
    (160, 50): {"bytes": (27_664, 28_131, 27_894), "instructions": (439_766, 449_654, 454_343)},
    (240, 67): {"bytes": (48_406, 49_219, 49_202), "instructions": (772_776, 794_384, 807_802)},
}
ORIGINAL_STRIPPED = 32_264
#: For each move: how many times fewer than the original's ours must be.
TARGETS: dict[str, dict[str, tuple[float, ...]]] = {
    "pixels": {"bytes": (100, 2, 1.5), "instructions": (3, 1.5, 1.5)},
    "blocks": {"bytes": (100, 5, 3), "instructions": (3, 3, 3)},
}
#: The same for turning at 160x50, in either unit.
HEADLINE_SIZE, HEADLINE_TARGETS = (160, 50), {"pixels": 2, "blocks": 4}
LARGE = (240, 67)


def per_tick(arguments: Sequence[str], size: tuple[int, int], keys: str) -> dict[str, float]:
    with harness.start("baremetal", arguments, size=size) as game:
        game.press(f"enter wait*{REST}")
        game.step()
        machine, written = game.process.machine, len(game.output)
        machine.count_instructions(True)
        ticks = game.press(keys)
        game.step()
        return {
            "bytes": (len(game.output) - written) / ticks,
            "instructions": machine.count / ticks,
        }


def fullest_level(folder: Path) -> Path:
    """One hall, with as much in it as a level may hold."""
    cells = list(("EJCO" * 48 + "*!" * 30).ljust(30 * 20, "."))
    Random(0).shuffle(cells)
    rows = ["".join(cells[start : start + 30]) for start in range(0, len(cells), 30)]
    rows += ["." * 30] * 9 + ["^".center(30, ".")]
    path = folder / "fullest.level"
    path.write_text("\n".join(["#" * 32, *(f"#{row}#" for row in rows), "#" * 32]))
    return path


def measure() -> Iterator[Row]:
    for look, targets in TARGETS.items():
        for size, original in ORIGINAL.items():
            ours = [per_tick(["--look", look], size, f"{key}*{TICKS}") for key in MOVES.values()]
            for unit, times in targets.items():
                for index, move in enumerate(MOVES):
                    label, baseline = f"{look} {size[0]}x{size[1]}, {move}", original[unit][index]
                    is_headline = (size, move) == (HEADLINE_SIZE, "turn")
                    factor = HEADLINE_TARGETS[look] if is_headline else times[index]
                    yield Row(label, ours[index][unit], baseline, baseline / factor, unit)
    with tempfile.TemporaryDirectory() as folder:
        stripped = Path(folder, "stripped")
        subprocess.run(["strip", "-o", stripped, ROOT / "baremetal"], check=True)
        yield Row("stripped size", stripped.stat().st_size, ORIGINAL_STRIPPED, 64 << 10, "bytes")
        fight = per_tick([str(fullest_level(Path(folder)))], LARGE, "d space a space " * 18)
        label = "pixels 240x67, a fight with 192 sprites and 60 lights"
        yield Row(label, fight["instructions"], None, None, "instructions")
    for look in TARGETS:
        native = play([str(ROOT / "baremetal"), "--look", look], LARGE, b"d")
        yield Row(f"{look} 240x67, resident", native.resident_bytes, None, 2_000_000, "bytes")
    for look in TARGETS:
        emulated = play([*HARNESS, "run", "--", "--look", look], LARGE, b"d")
        yield Row(f"{look} 240x67, turn, emulated", round(emulated.fps), None, 60, "fps")
        yield Row(
            f"{look} 240x67, turn, emulated", 100 * emulated.core_share, None, 15, "% of a core"
        )
