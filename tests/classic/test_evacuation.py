import pytest

from hil import InputError

WEST, EAST = [[0, 0], [1, 8]], [[13, 0], [14, 8]]


def people(exits, **more):
    return {"id": "people", "kind": "evacuee", "count": 30, "area": [[3, 1], [9, 7]], "exits": exits, **more}


def test_everyone_leaves_and_a_wider_exit_is_faster(simulate):
    def seconds(width):
        walls = [[[10, 0], [10, 4 - width / 2]], [[10, 4 + width / 2], [10, 8]]]
        inside = simulate(people([EAST]), size=(14, 8), walls=walls, duration="45s").measure("inside")
        assert (inside[0], inside[-1]) == (30, 0)
        return len(inside) / 10

    assert seconds(0.6) > seconds(1.0) > seconds(2.0)


@pytest.mark.parametrize(("herding", "exits_used"), [(0, 2), (3, 1)])
def test_those_who_follow_others_crowd_into_one_exit(simulate, herding, exits_used):
    run = simulate(people([WEST, EAST], herding=herding, range=6), size=(14, 8), duration="25s")
    assert run.measure("inside")[-1] == 0
    assert len({run.path(name)[-1, 1] < 7 for name in run.scenario.names}) == exits_used


def test_an_exit_that_cannot_be_reached_is_refused(simulate):
    with pytest.raises(InputError, match=r"exits.*cannot reach"):
        simulate(people([WEST, EAST]), size=(14, 8), walls=[[[10, 0], [10, 8]]])
