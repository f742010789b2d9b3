"""What can go wrong as several nodes start together, on a busy machine."""

import sys

from tests.ros2.lab import PEERS


def outcome_of(lab, *arguments):
    program = lab.start(sys.executable, PEERS / "starting_nodes.py", lab.domain, *arguments)
    program.process.wait(60)
    assert program.lines(), program.text()
    return program.lines()[0]


def test_several_links_can_add_their_ports_at_once(jazzy):
    assert outcome_of(jazzy) == {"added": [True] * 4}


def test_a_handshake_waits_for_a_node_that_we_have_found_but_that_has_not_found_us(lab):
    base = lab.node("base.py").when_ready()
    assert outcome_of(lab, base.process.pid) == {"done": [False, True]}
