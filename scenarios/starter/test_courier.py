"""`hil_run` starts a scenario. When a test ends, the scenario's checks are judged on what has happened."""


def test_it_stops_when_held_and_then_goes_on(hil_run):
    run = hil_run("test_crossing.yaml")
    run.wait_until(lambda scene: scene["courier"].speed > 0.2, within="5s")

    run.send("hold", {"on": True}, to="courier")
    run.advance("2s")
    assert run.scene()["courier"].speed < 0.05

    run.send("hold", {"on": False}, to="courier")
    run.wait()
