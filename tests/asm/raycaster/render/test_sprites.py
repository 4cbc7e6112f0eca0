"""Sprites and the gun."""

import math

import pytest

SCALES = {"BARREL": 192, "PILLAR": 256, "KEY": 128, "ENEMY": 192, "CORPSE": 64}


def extent(pixels):
    """(left, top, right, bottom), the last two exclusive."""
    xs, ys = zip(*pixels, strict=True)
    return min(xs), min(ys), max(xs) + 1, max(ys) + 1


@pytest.fixture
def view(stage):
    return stage((160, 50), "pixels").play().stand(8, 16, 0)


@pytest.mark.parametrize("kind", SCALES)
def test_a_sprite_stands_on_the_floor_where_the_walls_would_put_it(view, kind):
    empty = view.pixels
    left, top, right, bottom = extent(view.sprites((kind, 10, 15.4)).changes(empty))
    column = view.width / 2 * (1 - 0.6 / 2 / math.tan(math.radians(30)))
    assert (left + right) / 2 == pytest.approx(column, abs=1.5)
    assert bottom == pytest.approx(view.height / 2 + view.height / 4, abs=1)
    assert bottom - top == pytest.approx(view.height / 2 * SCALES[kind] / 256, abs=1.5)


@pytest.mark.parametrize("kind", ["BARREL", "PILLAR", "KEY", "ENEMY"])
def test_a_far_sprite_never_vanishes(stage, look, kind):
    view = stage(look=look).play().stand(1.5, 16, 0)
    empty = view.pixels
    for distance in range(3, 29):
        assert view.sprites((kind, 1.5 + distance, 16 - distance / 4)).changes(empty), distance


def test_each_kind_of_thing_has_a_look_of_its_own_even_far_off_at_80_by_24(stage):
    view = stage(look="pixels").play().stand(2, 16, 0)
    kinds = {"BARREL": 1, "PILLAR": 1, "KEY": 3, "ENEMY": 4, "SUPPLY": 3, "WRECK": 1, "FIREBALL": 1}
    things = [(name, 10, 15, {"kind": kind}) for name in kinds for kind in range(kinds[name])]
    looks = {tuple(view.sprites(thing).pixels) for thing in [*things, ("NONE", 10, 15)]}
    assert len(looks) == len(things) + 1


def test_a_missile_is_drawn_in_the_air(view):
    empty = view.pixels
    view.game.array("missiles", "Missile")[31] = {"x": 2560, "y": 4000, "type": 9}
    _, top, _, bottom = extent(view.set().changes(empty))
    assert top < view.height / 2 < bottom < view.height * 0.65


def test_sprites_behind_beside_or_taken_are_not_drawn(view):
    empty = view.pixels
    view.sprites(("ENEMY", 6, 16), ("ENEMY", 9, 20), ("PILLAR", 8.1, 16), ("NONE", 10, 16))
    assert view.pixels == empty


def test_a_wall_hides_a_sprite_column_by_column(view):
    empty = view.pixels
    whole = view.sprites(("BARREL", 12, 16)).changes(empty)
    view.cell(10, 16, view.game["CELL_WOOD"])
    walled = view.sprites().pixels
    seen = view.sprites(("BARREL", 12, 16)).changes(walled)
    assert seen == {(x, y) for x, y in whole if x < view.width // 2}
    assert 0 < len(seen) < len(whole)


def test_the_nearer_sprite_is_in_front_whichever_comes_first(view):
    near, middle, far = ("BARREL", 10, 15.6), ("ENEMY", 11, 15.5), ("PILLAR", 12, 15.4)
    empty = view.pixels
    covered = view.sprites(near).changes(empty)
    alone = view.pixels
    together = view.sprites(near, middle, far).pixels
    assert view.changes(alone)
    assert not view.changes(alone) & covered
    assert view.sprites(far, near, middle).pixels == together
    assert view.sprites(middle, far, near).pixels == together


def test_an_enemy_walks_strikes_and_flinches(view):
    def pose(y=16, x=8.7, **fields):
        view.stand(8, y, 0)
        empty = view.sprites().pixels
        return frozenset(view.sprites(("ENEMY", x, y, fields)).changes(empty))

    assert pose(x=10) != pose(x=10, y=16.125)
    assert pose(x=10) == pose(x=10, y=16.25) == pose(x=10, attack_timer=30)
    assert pose() != pose(attack_timer=30)
    striking = view.pixels
    assert pose(state=view.game["ENEMY_HURT"]) == pose(attack_timer=30)
    pose(state=view.game["ENEMY_HURT"])
    assert view.pixels != striking


def test_the_gun_recoils_and_flashes_below_the_horizon(stage, look):
    view = stage(look=look).play().stand(2, 16, 0)
    game = view.game
    bank, last_not_steel = game["BANK_BIT"], game["CARPET"] + 4 - game["HIDE"]
    steel = {n for n in range(game["PALETTE_ENTRIES"]) if n & bank and n >> 8 > last_not_steel}
    fire = set(range(game["GOLD"], game["MAP_INK"]))

    def rows_of(colours):
        return [y for y, row in enumerate(view.pixels) if not colours.isdisjoint(row)]

    for size in (30, 12), (80, 24), (120, 36), (160, 45), (240, 67), (400, 140):
        game.resize(*size)
        game.step(2)
        assert view.width == size[0] - 2
        at_rest = rows_of(steel)
        assert at_rest[0] >= view.height / 2
        assert at_rest[-1] == view.height - 1
        view.set(gun_fire_timer=5)
        assert rows_of(fire)[0] >= view.height // 2
        assert rows_of(steel)[0] == at_rest[0] + game["canvas_cell_height"]
        view.set(gun_fire_timer=4)
        assert (rows_of(steel), rows_of(fire)) == (at_rest, [])


def test_the_crosshair_is_white_on_dark_and_black_on_pale(stage):
    view = stage().play("METAL").stand(16, 16, 0)
    assert view.cells[11][40][:2] == ("+", (255, 255, 255))
    view.sprites(("PILLAR", 17, 16.05))
    assert view.cells[11][40][:2] == ("+", (0, 0, 0))
