"""A mapping, from its text in a bench to the messages that it makes."""

import json
import math
import textwrap

import pytest

import hil
from hil.center.translator import Translator
from hil.config.bench import load_bench
from hil.config.scenario import load_scenario
from hil.core.messages import Message, to_json
from hil.hardware.driver import Packet
from hil.wire.codec import BadPacket
from tests.support import SCENARIOS, room

ORDER = """
read:
  robot-order:
    - topic: site/cmd
      when: {verb: [GO, MOVE]}
      fields:
        $agent: head.vehicle
        id: head.n
        target.x: {field: goal.0, unit: mm}
        target.y: {field: goal.1, unit: mm}
        target.floor: {field: level, values: {EG: ground}, optional: true}
        route: {field: via.*.name, values: {P1: shop}, optional: true}
    - topic: site/amr-$agent/abort
      fields: {}
      constants: {cancel: true}
names: {west-courier: 7}
"""
GO = {"verb": "go", "head": {"vehicle": 7, "n": 1}, "goal": [1500, "2000"]}
ONLINE = "online: {topic: site/up}\n"


@pytest.fixture(scope="module")
def fleet():
    return load_scenario(SCENARIOS / "back_ends" / "fleet.yaml")


@pytest.fixture
def bench(write):
    def load(mapping, more=""):
        return load_bench(write("b.yaml", f"outside:\n  dispatcher:\n{textwrap.indent(mapping, '    ')}\n{more}"))

    return load


@pytest.fixture
def translator(bench, fleet):
    return lambda mapping: Translator("dispatcher", bench(mapping).mappings["dispatcher"], fleet)


def packet(data, topic="site/cmd", **keys):
    return Packet(data if isinstance(data, bytes) else json.dumps(data).encode(), topic, **keys)


def sent(translator, subject, body):
    message = Message(subject, "west-courier", 2_500_000_000, 0, to_json(body))
    return [(each.topic, json.loads(each.data)) for each in translator.to_server(message, 86400.25)]


def test_a_status_gets_the_servers_fields_words_and_units(translator):
    mapping = """
    names: {west-courier: 7}
    send:
      robot-status:
        - topic: site/state
          fields:
            $agent: head.vehicle
            $date: head.date
            $unix_time: {field: head.ms, unit: ms, decimals: 0}
            $time: head.t
            pose.y: {field: at.1, unit: -0.001, decimals: 0}
            pose.x: {field: at.0, unit: cm}
            pose.heading: {field: yaw, unit: deg}
            activity: {field: busy, values: {moving: true, idle: false}}
            sensors.scan: lidar
            plan.*.x: {field: path.*.e, unit: mm}
            plan.*.y: {field: path.*.n, unit: mm}
          constants: {head.version: "2", charge: 100}
        - topic: site/$agent/error
          when: {refused.reason: "*"}
          fields: {refused.id: n}
    """
    own = translator(ONLINE + textwrap.dedent(mapping))
    status = {"pose": {"x": 1.25, "y": 2, "heading": math.pi}, "activity": "moving", "plan": [{"x": 1, "y": 2}] * 2}
    head = {"vehicle": 7, "date": "1970-01-02T00:00:00.250Z", "ms": 86400250, "t": 2.5, "version": "2"}
    state = {"head": head, "at": [125, -2000], "yaw": 180, "busy": True, "path": [{"e": 1000, "n": 2000}] * 2}
    assert sent(own, "robot-status", status | {"refused": {"reason": None}}) == [
        ("site/state", state | {"charge": 100})
    ]
    refused = sent(own, "robot-status", status | {"plan": [], "refused": {"id": 3, "reason": "no"}})
    assert (refused[0][1]["path"], refused[1]) == ([], ("site/7/error", {"n": 3}))


def test_a_value_in_a_topic_stays_one_level_both_ways(translator):
    own = translator("send: {job: {topic: $$aws/new/$id}}\nread: {job: {topic: 'done/${id}_x'}}")
    assert sent(own, "job", {"id": "a/+#%"}) == [("$aws/new/a%2F%2B%23%25", {"id": "a/+#%"})]
    assert own.from_server(packet({"n": 1}, "done/a%2Fb_x")) == [("job", {"body": {"n": 1, "id": "a/b"}, "to": None})]
    assert own.from_server(packet({}, "done/a")) == []
    with pytest.raises(BadPacket, match="without a 'id'"):
        sent(own, "job", {})


def test_an_order_gets_hils_fields_words_and_units(translator):
    own = translator(ORDER)
    [(subject, order)] = own.from_server(packet(GO | {"level": "eg", "via": [{"name": "P1"}, {"name": "office"}]}))
    body = {"id": 1, "target": {"x": 1.5, "y": 2, "floor": "ground"}, "route": ["shop", "office"]}
    assert (subject, order) == ("robot-order", {"body": body, "to": "west-courier"})
    assert own.from_server(packet({}, "site/amr-7/abort"))[0][1] == {"body": {"cancel": True}, "to": "west-courier"}
    assert own.from_server(packet(GO | {"verb": "PING"})) == []
    assert own.from_server(packet(GO | {"via": [{"name": "P1"}, {}]}))[0][1]["body"]["route"] == ["shop", None]
    assert own.from_server(packet(GO | {"goal": [math.nan, 1]}))[0][1]["body"]["target"]["x"] == "nan"


def test_what_the_rules_never_found_is_named(translator):
    own = translator(ORDER + "send: {job: {topic: x, fields: {id: a, stpos.*: b, legs.*.x: c}}, jbo: {topic: y}}")
    sent(own, "job", {"id": None, "stops": [1], "legs": [{"X": 1}]})
    own.from_server(packet(GO | {"level": "EG"}))
    own.from_server(packet(GO))
    assert own.unseen() == [
        "no message came on the subject 'jbo'",
        "no message on 'job' had the field 'stpos.*'",
        "no message on 'job' had the field 'legs.*.x'",
        "no message from the server on 'site/cmd' had the field 'via.*.name'",
    ]


def test_payloads_that_are_no_objects(translator):
    own = translator("read: {robot-order: {topic: site/$agent, fields: {target: value}}}")
    for payload, target in ((b"shop", "shop"), (b"[1, 2]", [1, 2])):
        assert own.from_server(packet(payload, "site/east-courier"))[0][1]["body"]["target"] == target
    home = translator("read: {robot-order: {topic: site/$agent, fields: {}, constants: {target: shop}}}")
    with pytest.raises(BadPacket):
        home.from_server(packet(b"", "site/east-courier"))
    assert translator(ORDER).from_server(packet(b"", "site/amr-7/abort"))[0][1]["body"] == {"cancel": True}


def test_orders_without_ids_are_numbered(translator):
    own = translator("read: {robot-order: {topic: site/$agent, fields: {target: to}}}")
    orders = [
        own.from_server(packet({"to": place}, "site/east-courier")) for place in ("shop", "shop", "office", "shop")
    ]
    assert [order[0][1]["body"]["id"][-1] for order in orders] == ["1", "1", "2", "3"]


def test_an_order_to_the_whole_entry_ends_a_repeat(bench, write):
    carts = {"id": "carts", "kind": "robot", "count": 2, "area": [[1, 1], [4, 4]], "reports_to": "dispatcher"}
    dispatcher = {"id": "dispatcher", "kind": "service", "mind": "hil.services:FleetDispatcher"}
    mapping = bench("read: {robot-order: {topic: site/$agent, fields: {target: to}}}").mappings["dispatcher"]
    own = Translator("dispatcher", mapping, load_scenario(write("s.yaml", room(dispatcher, carts))))
    sent_to = [("carts-0", "a"), ("carts", "b"), ("carts", "b"), ("carts-0", "a"), ("carts", "b")]
    ids = [own.from_server(packet({"to": place}, f"site/{name}"))[0][1]["body"]["id"] for name, place in sent_to]
    assert ids == ["carts-0-1", "carts-1", "carts-1", "carts-0-2", "carts-2"]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (packet(GO, retained=True), "retained"),
        (packet(b"{"), "not a JSON object"),
        (packet(b""), "not a JSON object"),
        (packet(b"[" * 100_000), "not a JSON object"),
        (packet(GO | {"goal": [1]}), "without 'goal.1'"),
        (packet(GO | {"head": {"n": 1}}), "without 'head.vehicle'"),
        (packet(GO | {"head": {"n": 1, "vehicle": 8}}), "no robot that reports"),
        (packet(GO | {"head": {"n": 1, "vehicle": "customers"}}), "no robot that reports"),
        (packet(GO | {"head": {"n": 1, "vehicle": "west-courier"}}), "by another name"),
        (packet(GO | {"via": "P1"}), "via"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_no_order(translator, bad, cause):
    with pytest.raises(BadPacket, match=cause):
        translator(ORDER).from_server(bad)


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ("send: {a: {topic: x}}", "needs `read` or `online`"),
        ("read: {command: {topic: x}}", "cannot send on the subject 'command'"),
        ("read: {a: {topic: hil/x}}", "belong to the run"),
        ("read: {a: {topic: x/+}}", "without the wildcards"),
        ("read: {a: {topic: 'x/{robot}'}}", r"Write \$agent"),
        ("read: {a: {topic: x/$}}", r"Write \$\$"),
        ("read: {a: {topic: x, feilds: {}}}", "Did you mean 'fields'"),
        ("read: {robot-order: {topic: x}}", "an order needs a robot"),
        ("read: {robot-order: {topic: x/$robot}}", "no field 'robot'"),
        ("read: {robot-order: {topic: x/$agent, fields: {taget: a}}}", "no field 'taget'"),
        ("read: {a: {topic: x, fields: {b: {field: c, unit: inch}}}}", "a unit is a word"),
        ("read: {a: {topic: x, fields: {b: c..d}}}", "is not a field"),
        ("read: {a: {topic: x, fields: {b: c, b.d: e}}}", "cannot both be a value"),
        ("read: {a: {topic: x, fields: {b.0: c, b.d: e}}}", "does not fit"),
        ("read: {a: {topic: x/$agent}}\nsend: {b: {topic: x/state}}", "both sent to and read"),
        (ONLINE + "send: {robot-status: {topic: x, fields: {pose.yaw: a}}}", "no field 'pose.yaw'"),
        ("read: {robot_order: {topic: x/$agent}}", "Did you mean 'robot-order'"),
        ("read: {robot-order: {topic: x/$agent, fields: {id: n}}}", "needs a `target`"),
        (ONLINE + "send: {RobotStatus: {topic: x}}", "Did you mean 'robot-status'"),
        (ONLINE + "send: {robot-status: {topic: x, when: {activity: [idle, movng]}}}", "Did you mean 'moving'"),
        (ONLINE + "send: {robot-status: {topic: x, when: {sensors.scan: broken}}}", "is never 'broken'"),
        (
            ONLINE + "send: {robot-status: {topic: x, fields: {order.state: {field: s, values: {DONE: arrived}}}}}",
            "'order.state' is never 'DONE'",
        ),
        (ONLINE + "send: {b: {topic: x, fields: {c: a, d: a}}}", "written twice"),
        (ONLINE + "names: {a: 1, b: '1'}", "the same name"),
        (ONLINE + "broker: managed", "must be a URL"),
    ],
)
def test_a_wrong_mapping_is_refused_with_its_line(bench, mapping, message):
    with pytest.raises(hil.InputError, match=rf"b.yaml:\d+: outside.dispatcher.*{message}"):
        bench(mapping)


@pytest.mark.parametrize(
    ("mapping", "harm"),
    [
        (ONLINE + "send: {a: {topic: lab/$agent/cmd}}", "no safety gate"),
        ("read: {a: {topic: lab/rover/cmd}}", "no safety gate"),
        (ONLINE + "send: {a: {topic: lab/rover/$kind}}", "no safety gate"),
        (ONLINE + "send: {a: {topic: lab/$agent/state}}", "pass for its device"),
    ],
)
def test_a_mapped_topic_cannot_be_a_devices(bench, mapping, harm):
    device = "devices: {rover: {driver: mqtt-robot, state_topic: lab/rover/state, command_topic: lab/rover/cmd}}"
    assert bench(mapping.replace("lab/", "site/"), device).mappings
    with pytest.raises(hil.InputError, match=harm):
        bench(mapping, device)


def test_a_mapping_must_fit_the_scenario(bench, fleet):
    assert "robot-status" in bench(ORDER + "send: {robot-status: {topic: x}}").attach(fleet).entries[1].hears
    with pytest.raises(hil.InputError, match="Did you mean 'west-courier'"):
        bench(ORDER.replace("west-courier", "west-curier")).attach(fleet)
    with pytest.raises(hil.InputError, match="would take it for the agent 'east-courier'"):
        bench(ORDER.replace(": 7", ": east-courier")).attach(fleet)
    assert bench(ORDER.replace(": 7", ": east-courier, east-courier: west-courier")).attach(fleet)
    with pytest.raises(hil.InputError, match="no robot of the scenario has `reports_to: dispatcher`"):
        bench(ORDER).attach(load_scenario(SCENARIOS / "delivery.yaml"))
