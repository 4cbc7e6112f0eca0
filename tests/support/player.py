"""Playing the raycaster by keys alone. The model's pilot chooses them."""

import harness
from harness.check.raycaster.pilot import Pilot
from harness.model.raycaster import level_file, rules
from harness.model.raycaster.world import World

ARROWS = {"right": b"C", "left": b"D"}
TURNS = {5: "d", -5: "a", 1: "right", -1: "left"}
KEYS = {
    "key_up": "w",
    "key_down": "s",
    "key_strafe_left": "z",
    "key_strafe_right": "c",
    "key_shoot": " ",
    "key_use": "e",
    "key_pistol": "1",
    "key_shotgun": "2",
}
MOST_TICKS = 3 * 60 * 60
PRESS, RELEASE = 1, 3


def event(key, action):
    """A PRESS or a RELEASE in the kitty keyboard protocol."""
    if key in ARROWS:
        return b"\x1b[1;1:%d%s" % (action, ARROWS[key])
    return b"\x1b[%d;1:%du" % (ord(key), action)


def tap(key):
    return event(key, PRESS) + event(key, RELEASE)


def keys_that_win(path):
    """What to type in each tick, and the model's world at the end."""
    world = World(level_file.parse(path.read_bytes()))
    pilot, script = Pilot(world), []
    while not world.over and len(script) < MOST_TICKS:
        controls = pilot.controls()
        keys = [key for name, key in KEYS.items() if getattr(controls, name)]
        if controls.turn_degrees:
            keys.append(TURNS[controls.turn_degrees])
        script.append(b"".join(map(tap, keys)))
        rules.tick(world, controls)
    return script, world


def start_level(number, *arguments, **settings):
    """Choose a built-in level on the start screen. The next step is its first tick."""
    game = harness.start("baremetal", arguments, **settings)
    game.step(game.press(f"wait {number + 1} enter"))
    return game
