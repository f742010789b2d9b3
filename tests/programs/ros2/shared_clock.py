"""Two of our own DDS nodes publish /clock, and a third listens: python shared_clock.py DOMAIN [a1 b1 ...]

`a1` means that the first node is given the time of 1 s.
"""

import json
import sys

from hil.hardware.links.ros.dds import Node
from hil.ros import cdr, messages
from hil.ros.graph import Port


def open_node(publishes):
    node = Node(int(sys.argv[1]), True, "/", "clock")
    node.add(Port("/clock", cdr.CLOCK, publishes, is_reliable=True, is_latched=False), 10)
    return node


listener = open_node(publishes=False)
publishers = {name: open_node(publishes=True) for name in "ab"}
heard = []
for word in sys.argv[2:]:
    publishers[word[0]].publish("/clock", cdr.CLOCK, cdr.encode(cdr.CLOCK, {"clock": messages.time(float(word[1:]))}))
    heard += [word for _ in listener.receive(0.0)]  # Within a process, a message has arrived when its write returns.
print(json.dumps({"heard": heard}), flush=True)
