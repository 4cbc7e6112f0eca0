"""Drawing only what changed must give what drawing everything gives."""

import random

import pytest

KINDS = ["BARREL", "PILLAR", "KEY", "ENEMY", "CORPSE", "SUPPLY", "BLAST", "WRECK", "FIREBALL"]


def disturb(view, chance):
    """Change one thing that the picture depends on."""
    game = view.game

    def near():
        return chance.uniform(13, 19), chance.uniform(13, 19)

    def light():
        return chance.choice(["WHITE", "RED"]), *near(), 4, chance.choice([0, 1, 6])

    def sprite():
        type_ = chance.choice(KINDS)
        return type_, *near(), {"kind": chance.randrange(4 if type_ in ("ENEMY", "CORPSE") else 3)}

    changes = [
        lambda: view.set(player_angle=chance.randrange(360)),
        lambda: view.set(player_x=int(near()[0] * 256)),
        lambda: view.set(player_y=int(near()[0] * 256)),
        lambda: view.set(hurt_timer=0 if game["hurt_timer"] else 5),
        lambda: view.set(gun_fire_timer=0 if game["gun_fire_timer"] else 8),
        lambda: view.set(minimap_hidden=1 - game["minimap_hidden"]),
        lambda: view.set(player_health=chance.randrange(101), keys_held=chance.randrange(10)),
        lambda: view.set(weapon=chance.randrange(2), reload_timer=chance.randrange(29)),
        lambda: view.set(
            has_shotgun=1, shells=chance.randrange(31), key_colours=chance.randrange(8)
        ),
        lambda: view.set(hurt_mark_timer=chance.randrange(2), hurt_x=int(near()[0] * 256)),
        lambda: view.set(notice=chance.randint(1, 13), notice_timer=chance.randrange(2)),
        lambda: view.set(door_slide=[chance.randrange(17)] * 1024),
        lambda: view.set(door_state=[chance.randrange(2)] * 1024),
        lambda: view.cell(*map(int, near()), chance.choice([2, 4, 5, 5, 6, 7, 8, 9])) or view.set(),
        lambda: view.lights(*(light() for _ in range(chance.randrange(4)))),
        lambda: view.sprites(*(sprite() for _ in range(20))),
    ]
    chance.choice(changes)()


def test_a_frame_built_on_the_last_equals_a_fresh_one(stage, look):
    chance = random.Random(7)
    view = stage((64, 20), look).play()
    for _ in range(60):
        for _ in range(3):
            disturb(view, chance)
        built = view.pixels, view.game.read("text_cells", 8 * 64 * 20)
        view.set(picture_is_new=1)
        assert (view.pixels, view.game.read("text_cells", 8 * 64 * 20)) == built


def test_nothing_is_drawn_while_nothing_changes(stage, look):
    view = stage(look=look).play()
    view.game.write(view.game["view_origin"], b"\x44\x00")
    view.game.step(3)
    assert view.pixels[0][0] == 0x44


@pytest.mark.parametrize(
    ("look", "colours"),
    [("pixels", "true"), ("pixels", "16"), ("blocks", "256"), ("blocks", "none")],
)
def test_every_index_drawn_is_in_the_palette(stage, look, colours):
    chance = random.Random(colours)
    view = stage((50, 20), look, colours).play()
    drawn = set()
    for _ in range(80):
        disturb(view, chance)
        drawn.update(*view.pixels)
    game = view.game
    assert game["FIRST_UNLIT"] <= min(drawn) <= max(drawn) < game["PALETTE_ENTRIES"]
    if look == "blocks":
        assert not any(index & 0x18 for index in drawn if index > 255)


@pytest.mark.parametrize(
    ("size", "look"), [((20, 8), "blocks"), ((51, 11), "pixels"), ((1024, 8), "blocks")]
)
def test_odd_sizes_pass_strict_mode(stage, look, size):
    view = stage(size, look, "256", strict=True).play("BRICK").set(minimap_hidden=0)
    view.stand(1, 1, 225)  # on the very corner: the least distance there is
    view.stand(16, 16, 0).sprites(("PILLAR", 16.21, 16.4), ("CORPSE", 16.3, 16), ("KEY", 30, 16))
    view.set(paused_flag=1).set(paused_flag=0, victory_flag=1).set(game_over_flag=1)
    assert "FPS:" in view.game.screen.lines[-1]


def test_no_size_draws_outside_its_canvas(stage, look):
    chance = random.Random(3)
    view = stage((20, 8), look, "256").play()
    game = view.game
    heights = [8, 9, 320, *chance.sample(range(10, 100), 12)]
    sizes = [(chance.randrange(20, 150), rows) for rows in heights]
    for size in sizes:
        game.resize(*size)
        game.step(1)
        end = game.address("canvas") + game["canvas_stride"] * game["canvas_height"]
        game.write(end, bytes(4096))
        for _ in range(4):
            disturb(view, chance)
        view.set(scene=game["SCENE_START"]).set(scene=game["SCENE_PLAY"], victory_flag=1)
        view.set(game_over_flag=1).set(game_over_flag=0, victory_flag=0)
        assert (view.width + 2, game["view_rows"] + 3) == size
        assert game.read(end, 4096) == bytes(4096), size


def test_the_largest_view_is_drawn_in_full(stage):
    view = stage((1024, 320), "pixels", "256").play().stand(16, 16, 45)
    view.sprites(*[("ENEMY", 16.2 + n / 8, 16.2 + n / 7) for n in range(64)])
    assert (view.width, view.height) == (1022, 634)
    assert min(map(min, view.pixels)) >= view.game["FIRST_UNLIT"]


def test_the_stars_turn_with_the_player(stage):
    view = stage((122, 40)).play()

    def stars(angle):
        lines = view.stand(16, 16, angle).game.screen.lines[1:14]
        return {(x, y) for y, line in enumerate(lines) for x, c in enumerate(line) if c in ".▪"}

    for angle in (0, 100, 355):
        before, after = stars(angle), stars((angle + 10) % 360)
        assert len(before) > 10
        assert {(x - 20, y) for x, y in before if x > 22} <= after | {(x - 1, y) for x, y in after}


def test_the_carpet_has_three_bands_and_the_flash_lights_them(stage):
    view = stage((80, 40)).play().stand(2, 16, 0)

    def bands():
        cells = [row[5] for row in view.cells[22:-2]]
        assert {cell.glyph for cell in cells} == {"▒"}
        return [sum(ink) for ink in dict.fromkeys(cell.ink for cell in cells)]

    dark = bands()
    assert len(dark) == 3
    assert dark == sorted(dark)
    view.set(gun_fire_timer=8)
    assert all(lit > unlit for lit, unlit in zip(bands(), dark, strict=True))


@pytest.mark.parametrize("colours", ["true", "256"])
def test_being_hurt_reddens_sky_wall_and_floor(stage, look, colours):
    view = stage(look=look, colours=colours).play("METAL").stand(28, 16, 0)

    def redness():
        return [view.cells[y][5].paper[0] - view.cells[y][5].paper[2] for y in (2, 11, 20)]

    calm = redness()
    view.set(hurt_timer=1)
    assert all(hurt > max(0, before) for hurt, before in zip(redness(), calm, strict=True))
    view.set(hurt_timer=0)
    assert redness() == calm


def test_a_large_view_sends_full_blocks_as_blanks_of_the_same_colour(stage):
    small, large = (stage(size).play().stand(30, 16.5, 0) for size in ((80, 24), (160, 50)))
    block, blank = small.cells[8][40], large.cells[16][80]
    assert (block.glyph, blank.glyph) == ("█", " ")
    assert block.ink == blank.paper


def test_being_hurt_shows_with_no_colour(stage, look):
    view = stage(look=look, colours="none").play().stand(16, 16, 0)
    assert "░░░░" not in view.game.screen.lines[2]
    assert "░░░░" in view.set(hurt_timer=1).game.screen.lines[2]
