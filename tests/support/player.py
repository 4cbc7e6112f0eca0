"""A player who reads the world's variables, and acts only by pressing keys."""

import math
import struct
from collections import deque

ARROWS = {"right": b"C", "left": b"D"}
SPRITE = struct.Struct("<iiB7x")
KEY, ENEMY, DOOR = 3, 4, 5
SIGHT = 8 * 256


def event(key, action):
    """A press (1) or a release (3) in the kitty keyboard protocol."""
    if key in ARROWS:
        return b"\x1b[1;1:%d%s" % (action, ARROWS[key])
    return b"\x1b[%d;1:%du" % (ord(key), action)


def tap(key):
    return event(key, 1) + event(key, 3)


def cell_of(x, y):
    return int(y) // 256 * 32 + int(x) // 256


class Player:
    """Shoots the nearest enemy in sight, or else walks to the nearest key or enemy."""

    def __init__(self, game):
        self.game = game
        self.walls = game["world_map"]
        self.obstacles = game["obstacle_map"]
        self.path = []

    def play(self, most_ticks):
        for _ in range(most_ticks):
            if self.game["victory_flag"] or self.game["game_over_flag"]:
                return
            self.game.send(self.choose_keys())
            self.game.step(1)

    def choose_keys(self):
        game = self.game
        self.here = game["player_x"], game["player_y"]
        self.doors = game["door_state"]
        sprites = list(SPRITE.iter_unpack(game.read("sprites", game["sprite_count"] * 16)))
        enemies = [(x, y) for x, y, kind in sprites if kind == ENEMY]
        for enemy in sorted(enemies, key=self.distance):
            if self.distance(enemy) < SIGHT and self.sees(enemy):
                keys, error = self.turn_to(enemy)
                aside = self.distance(enemy) * math.sin(math.radians(min(error, 90)))
                return keys + tap(" ") * (aside < 48)

        if not self.path or self.path[-1] == cell_of(*self.here):
            self.path = self.route(
                {cell_of(x, y) for x, y, kind in sprites if kind in (KEY, ENEMY)}
            )
        cell = self.path[-1]
        keys, error = self.turn_to((cell % 32 * 256 + 128, cell // 32 * 256 + 128))
        if self.walls[cell] == DOOR and not self.doors[cell]:
            return keys + tap("e") * (error < 5)
        return keys + tap("w") * (error < 25)

    def distance(self, point):
        return math.dist(self.here, point)

    def sees(self, point):
        (x, y), steps = self.here, int(self.distance(point)) // 32 + 1
        for step in range(steps):
            along = x + (point[0] - x) * step / steps, y + (point[1] - y) * step / steps
            for dx, dy in (-24, -24), (-24, 24), (24, -24), (24, 24):
                cell = cell_of(along[0] + dx, along[1] + dy)
                if self.walls[cell] and not self.doors[cell]:
                    return False
        return True

    def turn_to(self, point):
        """The keys that turn toward a point, and how many degrees off it now is."""
        bearing = math.degrees(math.atan2(point[1] - self.here[1], point[0] - self.here[0]))
        error = (bearing - self.game["player_angle"] + 180) % 360 - 180
        if abs(error) >= 4:
            return tap("d" if error > 0 else "a"), abs(error)
        return tap("right" if error > 0 else "left") * (abs(error) > 0.6), abs(error)

    def route(self, goals):
        """The cells on the way to the nearest goal, the next one last."""
        start = cell_of(*self.here)
        came_from, queue = {start: None}, deque([start])
        while (cell := queue.popleft()) not in goals:
            for beside in cell + 1, cell - 1, cell + 32, cell - 32:
                free = self.walls[beside] in (0, DOOR) and not self.obstacles[beside]
                if free and beside not in came_from:
                    came_from[beside] = cell
                    queue.append(beside)
        path = [cell]
        while came_from[path[-1]] not in (start, None):
            path.append(came_from[path[-1]])
        return path
