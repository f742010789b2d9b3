import pytest

from hil import Recording, Run
from hil.analysis.measures import Measures
from hil.core.errors import StepError
from hil.core.messages import Message, to_json
from hil.core.time import to_ns
from tests.support import Simulated, room

MINDS = """
    import hil

    class Gambler(hil.Agent):
        def step(self, state, me):
            me.measure("heads", 1)
            me.measure("luck", me.random(), mean=True)

    class Broken(hil.Agent):
        def step(self, state, me):
            me.measure("luck", float("nan"))
"""


def collected(*shares):
    measures = Measures()
    for t, sender, body in shares:
        measures.add(Message("measure", sender, to_ns(t), 0, to_json(body)))
    return measures


def test_shares_with_one_stamp_add_up_and_stand_until_their_sender_gives_others():
    measures = collected((0, "a", {"n": 1}), (0, "a", {"n": 2}), (0, "b", {"n": 10}), (1, "a", {"n": 5}))
    assert [list(column) for column in measures.series("n")] == [[0, 1], [13, 15]]
    assert measures.summary(to_ns(4)) == {"n": {"last": 15, "mean": 14.5}}


def test_a_mean_weighs_each_share_by_its_count_and_has_no_value_without_any():
    measures = collected((0, "a", {"v": [0, 0]}), (1, "a", {"v": [9, 3]}), (1, "a", {"v": [1, 1]}))
    assert [list(column) for column in measures.series("v")] == [[1], [2.5]]


@pytest.mark.parametrize("body", [[1], {"n": "1"}, {"n": [1]}, {"n": [1, -1]}, {"n": [1, 0.5]}, {"n": 1e300}])
def test_what_is_no_share_is_passed_over(body):
    assert collected((0, "a", body)).summary(0) == {}


def gamblers(write, mind):
    write("gamblers.py", MINDS)
    crowd = {"id": "g", "kind": "agent", "mind": f"gamblers:{mind}", "count": 200, "area": [[1, 1], [39, 39]]}
    return write("s.yaml", room(crowd, size=(40, 40), duration="1s"))


def test_neither_a_measure_nor_the_digest_depends_on_the_hosts(write):
    found = []
    for hosts in (1, 2):
        result, measures = Run(gamblers(write, "Gambler"), hosts=hosts).wait(), Measures()
        messages = list(Recording(result.recording).items("service/measure"))
        assert len(messages) == 11 * hosts
        for message in messages:
            measures.add(message)
        found.append((result.digest, measures.summary(to_ns(1))))
    assert found[0] == found[1]
    assert found[0][1]["heads"] == {"last": 200, "mean": pytest.approx(200)}
    assert found[0][1]["luck"]["mean"] == pytest.approx(0.5, abs=0.03)


def test_nan_is_refused_at_the_line_that_gave_it(write):
    with pytest.raises(StepError, match=r"'luck' was given NaN or infinity \(.*gamblers.py, line 11\)"):
        Simulated(gamblers(write, "Broken"))
