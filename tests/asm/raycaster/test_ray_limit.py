"""However many open doors a ray passes, it crosses 64 lines of the grid and no more or fewer."""

import pytest

pytestmark = pytest.mark.asm("baremetal")


@pytest.mark.parametrize("doors", ["DOORS_AS_RULED", "DOORS_AS_SEEN"])
@pytest.mark.parametrize("direction", [(1024, 0), (0, -1024)])
def test_open_doors_count_as_steps(program, doors, direction):
    for name, value in (
        ("world_map", "CELL_DOOR"),
        ("door_state", "DOOR_OPEN"),
        ("door_slide", "DOOR_TRAVEL"),
    ):
        program[name] = [program[value]] * program["MAP_CELLS"]
    program["player_x"] = program["player_y"] = 5 * 256 + 128
    ray = program.call("ray_trace", edi=direction[0], esi=direction[1], edx=program[doors])
    assert (ray.rax, ray.rdx) == (63.5 * 1024, program["CELL_FLOOR"])
