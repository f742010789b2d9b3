"""`hil.Client` in lockstep."""

import pytest

import hil
from tests.lockstep.support import kinds, printed
from tests.support import SCENARIOS, room

SERVER = """
    import random, sys, time
    import hil

    with hil.Client("server", hears=["ping"]) as client:
        count = 0
        while not client.has_ended:
            message = client.receive(timeout=0.45)
            time.sleep(random.random() / 100)
            print(client.t, message and (message.sender, message.t, message.body))
            if message:
                count += 1
                if message.body == "hang":
                    time.sleep(600)
                client.send(message.body if message.body == "command" else "pong", count, to=message.sender)
                client.log("answered", count=count)
                client.measure("pings", 100)
                client.measure("pings", count)
"""
CALLER = """
    import hil

    class Caller(hil.Agent):
        hears = ("pong",)

        def step(self, state, me):
            if me.t in (0.2, 0.3, 1.0):
                me.send("ping", me.t, to="server")
"""
AGENTS = [
    {"id": "server", "kind": "service", "period": "200ms", "mind": "caller:Caller"},
    {"id": "caller", "kind": "service", "period": "100ms", "mind": "caller:Caller"},
]


@pytest.fixture
def start(write):
    write("server.py", SERVER)
    write("caller.py", CALLER)
    programs = {"back-end": {"command": "python server.py"}}

    def launch(*faults, timeout=10, **options):
        bench = write("b.yaml", {"programs": programs, "outside": ["server"], "timeouts": {"host": timeout}})
        return hil.Run(write("s.yaml", room(*AGENTS, duration="2s", faults=faults)), bench=bench, **options)

    return launch


@pytest.mark.usefixtures("in_one_process")
def test_it_sees_what_a_mind_would_and_its_messages_logs_and_measures_are_kept(start):
    result = start({"delay": {"by": "300ms", "sender": "caller", "at": 1}}).wait()
    assert printed(result)[:5] == [
        "0.4 ('caller', 0.2, 0.2)",
        "0.4 ('caller', 0.3, 0.3)",
        "1.0 None",
        "1.4 ('caller', 1.0, 1.0)",
        "2.0 None",
    ]
    recording = hil.Recording(result.recording)
    assert [(pong.t, pong.body, pong.to) for pong in recording.messages("pong")] == [
        (0.4, 1, "caller"),
        (0.4, 2, "caller"),
        (1.4, 3, "caller"),
    ]
    assert [(each.stage, each.details) for each in recording.decisions("server")][-1] == ("answered", {"count": 3})
    assert (result.problems, result.measures["pings"]["last"]) == ((), 3)
    again = hil.rerun(recording, record="again.mcap")
    assert (again.difference, again.digest, again.measures) == (None, result.digest, result.measures)
    assert len(list(hil.Recording("again.mcap").decisions("server"))) == 3
    resumed = hil.resume(recording, 0.9).wait()  # Only a program that remembers the first two pings can match.
    assert (resumed.problems, resumed.digest) == ((), result.digest)


@pytest.mark.usefixtures("in_one_process")
@pytest.mark.parametrize(
    ("body", "timeout", "cause"),
    [
        ("hang", 0.5, "did not answer step 1 within 0.5 s"),
        ("command", 10, "answered step 1 with an outside message on"),
    ],
)
def test_one_that_hangs_or_sends_what_it_may_not_is_named(start, body, timeout, cause):
    with start(timeout=timeout, paused=True) as run:
        run.send("ping", body, to="server")
        result = run.wait()
    assert (result.verdict, kinds(result)) == ("invalid", ["program"])
    assert f"the outside program 'server' {cause}" in result.problems[0]
    assert f"The program 'back-end' last printed: 0.2 ('center', 0.0, '{body}')" in result.problems[0]


def test_the_shipped_dispatcher_gives_one_digest_on_any_number_of_hosts():
    results = [
        hil.Run(
            SCENARIOS / "delivery.yaml", bench=SCENARIOS / "delivery-ci.bench.yaml", broker=broker, hosts=hosts
        ).wait()
        for broker, hosts in (("memory", 1), ("managed", 2))
    ]
    assert {(result.verdict, result.digest) for result in results} == {("pass", results[0].digest)}
    assert [line.partition(": ")[2] for line in printed(results[0])] == [
        "customers/0 goes to west-courier",
        "customers/1 goes to east-courier",
    ]
