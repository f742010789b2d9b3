import itertools
import json
from collections import Counter

import pytest

from hil import HilError
from tests.support import PROGRAMS

LOSSY = {"delivery": 0.6, "latency": {"uniform": [0, 0.5]}}
seeds = pytest.mark.parametrize("seed", [1, 2, 3])


@pytest.fixture
def talk(simulate, tmp_path):
    """Four minds in a row, 1 m apart. Returns a function that gives (time, agent, details) of a stage that they log."""
    (tmp_path / "coordinators.py").symlink_to(PROGRAMS / "coordinators.py")

    def run(mind, seconds, channel=None, seed=1, faults=(), **params):
        keys = {"kind": "service", "mind": f"coordinators:{mind}", "params": {"radio": bool(channel), **params}}
        keys["sensors"] = [{"type": "radio", "channels": {"net": channel}}] if channel else []
        minds = [{"id": f"m-{number}", "at": [number, 1], **keys} for number in range(4)]
        absent = {"id": "absent", "kind": "sir", "infection": 0, "recovery": 0, "period": 100}
        logged = simulate(*minds, absent, duration=seconds, seed=seed, faults=faults).decisions
        return lambda stage: [(d.stamp_ns / 1e9, d.agent, json.loads(d.json)) for d in logged if d.stage == stage]

    return run


def values_at(log, when):
    return [details["value"] for t, _, details in log("value") if t == when]


def test_each_request_is_handled_once_and_answered_once(talk):
    faults = [{"loss": {"probability": 0.4}}, {"duplication": {"probability": 0.5}}, {"jitter": {"up_to": 1}}]
    log = talk("Asking", 12, faults=faults)
    assert sorted(details["request"] for *_, details in log("handled")) == list(range(20))
    replies = sorted((details["reply"] for *_, details in log("reply")), key=lambda reply: reply[1])
    assert replies == [[f"m-{1 + n % 2}", n, n * n] for n in range(20)]


def test_a_group_hears_only_its_own(talk):
    heard = [(agent, details["sender"]) for _, agent, details in talk("Grouped", 1)("heard")]
    assert heard == [("m-0", "m-2"), ("m-1", "m-3"), ("m-2", "m-0"), ("m-3", "m-1")]


@pytest.mark.parametrize(("lowest_wins", "winner"), [(False, "m-3"), (True, "m-1")], ids=["auction", "contract net"])
def test_the_best_bid_wins_at_the_second_best_price(talk, lowest_wins, winner):
    won = talk("Trading", 2, lowest_wins=lowest_wins)("won")
    assert [(agent, details["price"]) for _, agent, details in won] == [(winner, 2)] * 6


@seeds
def test_each_lot_has_exactly_one_winner_despite_loss_and_refusals(talk, seed):
    log = talk("Trading", 20, LOSSY, seed, room=2)
    won = sorted((details["lot"], agent) for _, agent, details in log("won"))
    assert [lot for lot, _ in won] == list(range(6))
    assert sorted((details["lot"], details["winner"]) for *_, details in log("sold")) == won


@seeds
def test_a_vote_has_exactly_one_winner_despite_loss_and_a_silent_voter(talk, seed):
    votes = {"m-1": "coffee", "m-2": "tea", "m-3": "coffee"}
    assert talk("Voting", 12, LOSSY, seed)("elected") == [(10, "m-0", {"winner": "coffee", "votes": votes})]


@seeds
def test_consensus_reaches_the_mean_along_a_lossy_chain_to_within_0_01(talk, seed):
    log = talk("Averaging", 30, LOSSY | {"range": 1.5}, seed)
    assert values_at(log, 30) == pytest.approx([(0 + 1 + 4 + 9) / 4] * 4, abs=0.01)


@pytest.mark.parametrize(("trust", "preferred"), [(0.45, 0), (0.55, 3)])
def test_a_blackboard_weighs_trust_against_age_and_forgets(talk, trust, preferred):
    log = talk("Noting", 15, LOSSY | {"range": 1.5}, notes={0: [0, 1], 3: [4, trust]})
    assert [values_at(log, t) for t in (3.9, 9, 12, 15)] == [[0] * 4, [preferred] * 4, [3] * 4, [None] * 4]


def turns(log):
    return [agent for agent, _ in itertools.groupby(agent for _, agent, _ in log("holds"))]


@pytest.mark.parametrize(
    ("policy", "order"), [("first-come", ["m-1", "m-2", "m-3"]), ("priority", ["m-1", "m-3", "m-2"])]
)
def test_arbitration_follows_its_policy(talk, policy, order):
    assert turns(talk("Sharing", 4, policy=policy)) == order


def test_random_arbitration_depends_on_the_seed(talk):
    assert {turns(talk("Sharing", 2, seed=seed, policy="random"))[1] for seed in range(1, 7)} == {"m-2", "m-3"}


@seeds
def test_never_two_hold_the_turn_and_all_get_it_despite_loss(talk, seed):
    log = talk("Sharing", 20, LOSSY, seed, again=True)
    assert set(Counter(t for t, *_ in log("holds")).values()) == {1}
    assert min(map(turns(log).count, ["m-1", "m-2", "m-3"])) >= 2


def test_a_team_agrees_on_roles_and_replaces_a_leader_who_has_gone(talk):
    log = talk("Teaming", 10, LOSSY)
    roles = {"m-3": "leader", "m-2": "scout", "m-1": "follower", "m-0": "follower"}
    assert values_at(log, 4) == [["m-3", roles]] * 4
    assert values_at(log, 10) == [["m-2", {"m-2": "leader", "m-1": "scout", "m-0": "follower"}]] * 3


def test_a_link_on_a_subject_that_the_mind_does_not_hear_is_an_error(simulate, write):
    write(
        "deaf.py", "import hil, hil.classic\nclass Deaf(hil.Agent):\n  def step(self, _, me): hil.classic.Link(me, 'x')"
    )
    with pytest.raises(HilError, match="needs that subject among the mind's `hears`"):
        simulate({"id": "deaf", "kind": "service", "mind": "deaf:Deaf"})
