"""Where the stars are."""


def test_stars_fill_the_top_five_sixteenths_and_stay_off_the_horizon(stage):
    view = stage(size=(160, 35)).play()
    sky, steps = view.game["SKY"], view.game["SKY_STEPS"]
    stars = set(range(sky + view.game["FAINT_STAR"], sky + view.game["BRIGHT_STAR"] + steps))
    starry = set()
    for angle in range(0, 360, 60):
        pixels = view.stand(16, 16, angle).pixels
        starry |= {y for y, row in enumerate(pixels) if stars.intersection(row)}
    assert starry == set(range(view.height * 5 // 16))
