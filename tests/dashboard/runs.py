"""The scenario that the displays are tested on. Its second check fails as the rover passes the gate."""

STUDY = {
    "name": "study",
    "duration": "20s",
    "world": {"bounds": [[0, 0], [10, 6]], "walls": [[[5, 0], [5, 2]], [[5, 4], [5, 6]]]},
    "agents": [
        {
            "id": "rover",
            "kind": "robot",
            "at": [1, 3],
            "mind": "thinker:Thinker",
            "sensors": [{"type": "lidar", "period": "1s"}],
        },
        {"id": "walkers", "kind": "pedestrian", "count": 3, "area": [[6, 4.5], [9, 5.5]], "goal": "random"},
        {"id": "gate", "kind": "door", "between": [[5, 2], [5, 4]]},
    ],
    "checks": [{"reaches": {"agent": "rover", "point": [9, 3]}}, {"clearance": {"agent": "rover", "at_least": 0.9}}],
}
