"""Our own DDS nodes as they start: python starting_nodes.py DOMAIN [the process id of a ROS node]"""

import json
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from hil.hardware.links.ros.dds import Node
from hil.ros import cdr
from hil.ros.graph import Port


def open_node():
    return Node(int(sys.argv[1]), True, "/", "starting")


def add_ports_at_once():
    """Each thread is the first to use each type."""

    def add_ports(node):
        for number, kind in enumerate((cdr.TWIST, cdr.OCCUPANCY_GRID, "nav_msgs/msg/Odometry")):
            node.add(Port(f"/topic{number}", kind, publishes=False, is_reliable=True, is_latched=False), 1)
        return True

    nodes = [open_node() for _ in range(4)]
    sys.setswitchinterval(1e-6)
    with ThreadPoolExecutor(len(nodes)) as threads:
        return {"added": list(threads.map(add_ports, nodes))}


def shake_hands(peer):
    def is_done_within(seconds):
        deadline = time.monotonic() + seconds
        while not node.is_handshake_done() and time.monotonic() < deadline:
            node.peers()
            time.sleep(0.01)
        return node.is_handshake_done()

    node = open_node()
    while not node.peers():
        time.sleep(0.01)
    os.kill(peer, signal.SIGSTOP)
    node.begin_handshake()
    while_frozen = is_done_within(1)
    os.kill(peer, signal.SIGCONT)
    return {"done": [while_frozen, is_done_within(20)]}


print(json.dumps(shake_hands(int(sys.argv[2])) if sys.argv[2:] else add_ports_at_once()), flush=True)
