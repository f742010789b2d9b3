"""A world of 16 zones, in which a robot roams among people."""

from tests.support import room


def zoned_world(duration="20s", seed=1, side=10, people=160, **robot):
    size = 4 * side
    anywhere = {"area": [[1, 1], [size - 1, size - 1]], "goal": "random"}
    rover = {"id": "rover", "kind": "robot", "max_speed": 1.5, **anywhere, **robot}
    crowd = {"id": "crowd", "kind": "pedestrian", "count": people, **anywhere}
    data = room(rover, crowd, size=(size, size), duration=duration, seed=seed)
    data["agents"] = list(data["agents"])
    data["world"]["zones"] = {
        f"z{column}{row}": [[side * column, side * row], [side * (column + 1), side * (row + 1)]]
        for column in range(4)
        for row in range(4)
    }
    return data
