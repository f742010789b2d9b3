"""A ROS 2 node on Cyclone DDS. Bytes go in, and bytes come out."""

import contextlib
import os
import struct
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cyclonedds import builtin
from cyclonedds.core import DDSException, GuardCondition, InstanceState, ReadCondition, SampleState, ViewState, WaitSet
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from hil.core.errors import InputError
from hil.core.time import SECOND, to_ns
from hil.hardware.links.ros.dds_types import Sample, dds_type, ros_type
from hil.ros import cdr
from hil.ros.graph import Port

_NODES_TOPIC = "ros_discovery_info"
_NODES_TYPE = "rmw_dds_common/msg/ParticipantEntitiesInfo"
_NODES_PORT = Port(_NODES_TOPIC, _NODES_TYPE, publishes=True, is_reliable=True, is_latched=True)
_TYPE_HASH = b"typehash="
_OURS = b"hil=1;"  # marks the endpoints of our own nodes, in any process
_ANY_SAMPLE = SampleState.Any | ViewState.Any | InstanceState.Any
_BATCH = 32  # samples
_LONGEST_DEADLINE_NS = 10**8 * SECOND  # Middlewares spell "for ever" as different large numbers.
_MOST_PARTICIPANTS = 120
_NO_TIME = (-1, 0)  # seconds and nanoseconds
_CYCLONE = b"\x01\x10"  # the vendor's id, with which each of its GUIDs begins
_CYCLONE_REQUEST_HEADER = bytes(16)  # a client's id and a sequence number, which matter only for the reply

# Without the type information of Fast DDS (the vendor 1.15), Kilted's odometry, scans and maps match too. The high
# water mark is so large that a write does not wait for a peer.
_CONFIG = """<CycloneDDS><Domain>
<Compatibility><IgnoreTypeInformation>1.15</IgnoreTypeInformation></Compatibility>
<Internal><Watermarks><WhcHigh>100MB</WhcHigh><WhcHighInit>100MB</WhcHighInit><WhcAdaptive>false</WhcAdaptive>
</Watermarks><WriterLingerDuration>0s</WriterLingerDuration></Internal>
<Tracing><Verbosity>severe</Verbosity></Tracing>
</Domain></CycloneDDS>"""
_LOOPBACK_CONFIG = """<CycloneDDS><Domain>
<General><Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces><AllowMulticast>false</AllowMulticast>
</General>
<Discovery><ParticipantIndex>auto</ParticipantIndex><MaxAutoParticipantIndex>{last_index}</MaxAutoParticipantIndex>
<Peers><Peer address="127.0.0.1"/></Peers></Discovery>
</Domain></CycloneDDS>"""


@dataclass
class _SharedDomain:
    """Cyclone DDS has one configuration for each domain of a process."""

    domain: Domain
    localhost: bool
    nodes: int = 0
    clock: tuple[int, int] = _NO_TIME
    """The latest time that any of the nodes has published."""


_domains: dict[int, _SharedDomain] = {}
_domains_lock = threading.Lock()
_types_lock = threading.Lock()  # The library describes a type at its first use, and fails if two threads do so at once.


class Node:
    """One thread calls `receive`, `peers` and `add`, and makes the handshake. Any thread may call the rest."""

    def __init__(self, domain: int, localhost: bool, namespace: str, name: str) -> None:
        self._domain = domain
        self._name = {"node_namespace": namespace, "node_name": name}
        self._shared = _join(domain, localhost)
        self._clock = _NO_TIME
        """The latest time that this node was given to publish."""
        self._participant = DomainParticipant(domain, Qos(Policy.Userdata(b"enclave=/;")))
        self._waitset = WaitSet(self._participant)
        self._wakeup = GuardCondition(self._participant)
        self._waitset.attach(self._wakeup)
        self._readers: dict[tuple[str, str], Any] = {}
        self._writers: dict[tuple[str, str], Any] = {}
        self._peers: dict[object, Port] = {}
        self._node_lists: dict[object, bool] = {}
        """For each other node's reader of the list of nodes, whether its ROS is newer than Humble."""
        self._discovery = {
            True: builtin.BuiltinDataReader(self._participant, builtin.BuiltinTopicDcpsPublication),
            False: builtin.BuiltinDataReader(self._participant, builtin.BuiltinTopicDcpsSubscription),
        }
        """The readers of the other nodes' ports, by whether those publish."""
        self._announcer = self._endpoint(_NODES_TOPIC, _NODES_PORT, depth=1)
        self._other_announcers: set[int] = set()
        self._handshake_reader: Any = None
        self._heard_announcers: set[int] = set()

    def add(self, port: Port, depth: int) -> None:
        """Does nothing if the node has this publisher or subscriber already."""
        endpoints = self._writers if port.publishes else self._readers
        if (port.topic, port.type) not in endpoints:
            dds_name = f"rq{port.topic}Request" if "/srv/" in port.type else f"rt{port.topic}"
            endpoint = self._endpoint(dds_name, port, depth)
            if not port.publishes:
                self._waitset.attach(ReadCondition(endpoint, _ANY_SAMPLE))
            endpoints[port.topic, port.type] = endpoint

    def publish(self, topic: str, kind: str, data: bytes) -> None:
        """Does nothing without a publisher of this type."""
        if (writer := self._writers.get((topic, kind))) is None:
            return
        if kind == cdr.CLOCK and not self._claim_time(struct.unpack_from("<iI", data, 4)):
            return
        with contextlib.suppress(DDSException):
            if "/srv/" in kind and _has_a_server_on_cyclone(writer):
                data = data[:4] + _CYCLONE_REQUEST_HEADER + data[4:]
            writer.write(writer.data_type(data))

    def wake(self) -> None:
        self._wakeup.set(True)

    def receive(self, timeout: float) -> Iterator[tuple[str, str, int, bytes]]:
        """The topic, the type, the sender and the bytes of each new message. It waits for one, or for `wake`."""
        readers_with_news = self._waitset.wait(to_ns(timeout))
        for (topic, kind), reader in self._readers.items():
            if not readers_with_news:  # To ask the other readers would delay the thread that handles the message.
                return
            samples = reader.take(_BATCH)
            readers_with_news -= bool(samples)
            for sample in samples:
                if isinstance(sample, Sample):
                    yield topic, kind, sample.sample_info.publication_handle, sample.cdr

    def peers(self) -> set[Port] | None:
        """The ports of the other nodes. None if they have not changed since the last call."""
        changes = [(publishes, each) for publishes, reader in self._discovery.items() for each in _take_all(reader)]
        for publishes, each in changes:
            if each.sample_info.instance_state != InstanceState.Alive:
                self._peers.pop(each.key, None)
                self._node_lists.pop(each.key, None)
                self._other_announcers.discard(each.sample_info.instance_handle)
            elif each.participant_key == self._participant.guid:
                continue
            elif each.topic_name == _NODES_TOPIC:
                self._note_node_list(each, publishes)
            elif (port := _port_of(each, publishes)) is not None:
                self._peers[each.key] = port
        return set(self._peers.values()) if changes else None

    def announce(self) -> None:
        """Tell the other nodes this one's name and topics. Humble has another layout for that, and is not told."""
        if self._node_lists and all(self._node_lists.values()):
            readers, writers = ([_gid(each) for each in own.values()] for own in (self._readers, self._writers))
            node = {**self._name, "reader_gid_seq": readers, "writer_gid_seq": writers}
            data = cdr.encode(_NODES_TYPE, {"gid": _gid(self._participant), "node_entities_info_seq": [node]})
            self._announcer.write(self._announcer.data_type(data))

    def is_announcement_acknowledged(self) -> bool:
        return _is_acknowledged(self._announcer, 0.0)

    def begin_handshake(self) -> None:
        """DDS does not tell a node when the others have found it. But they learn of its writers in order, and of its
        readers too. So a node that talks with a new writer and a new reader has found all the earlier ones.
        """
        self._announcer = self._endpoint(_NODES_TOPIC, _NODES_PORT, depth=1)
        self.announce()
        self._handshake_reader = self._endpoint(_NODES_TOPIC, _NODES_PORT._replace(publishes=False), depth=None)
        self._heard_announcers = set()

    def is_handshake_done(self) -> bool:
        self._heard_announcers |= {each.sample_info.publication_handle for each in _take_all(self._handshake_reader)}
        has_found_their_readers = len(self._node_lists) >= len(self._other_announcers)
        has_heard_all = self._other_announcers <= self._heard_announcers
        return has_heard_all and has_found_their_readers and self.is_announcement_acknowledged()

    def end_handshake(self) -> None:
        self._handshake_reader = None

    def close(self, linger: float) -> None:
        """Wait so many seconds at most for the peers to acknowledge what has been published."""
        deadline = time.monotonic() + linger
        writers, self._writers = self._writers, {}
        for writer in writers.values():
            _is_acknowledged(writer, max(deadline - time.monotonic(), 0.0))
        self._participant.__del__()  # The library has no other way to delete an entity at once.
        with _domains_lock:
            self._shared.nodes -= 1
            if not self._shared.nodes:
                _domains.pop(self._domain).domain.__del__()

    def _claim_time(self, clock: tuple[int, int]) -> bool:
        """Whether this node is to publish the time. Each robot has a node, but all their stacks share one /clock.

        ROS forgets all transforms if the clock steps back. A second copy of a time does harm too: a stack that wakes
        for it may take the next step's time in its place, and then runs its timer before it reads that step's data.
        So a time is published again only when a step is repeated, as its first copy may have been lost.
        """
        is_repeat = clock == self._clock == self._shared.clock
        is_new = clock > self._shared.clock
        self._clock = clock
        if is_new:
            self._shared.clock = clock
        return is_new or is_repeat

    def _note_node_list(self, endpoint: Any, publishes: bool) -> None:
        policy = endpoint.qos[Policy.Userdata]
        user_data = b"" if policy is None else policy.data
        if _OURS in user_data:
            return
        if publishes:
            self._other_announcers.add(endpoint.sample_info.instance_handle)
        else:
            self._node_lists[endpoint.key] = _TYPE_HASH in user_data

    def _endpoint(self, dds_name: str, port: Port, depth: int | None) -> Any:
        """Without a depth, it keeps every message."""
        qos = Qos(
            Policy.Reliability.Reliable(0) if port.is_reliable else Policy.Reliability.BestEffort,
            Policy.Durability.TransientLocal if port.is_latched else Policy.Durability.Volatile,
            Policy.History.KeepAll if depth is None else Policy.History.KeepLast(depth),
            Policy.DataRepresentation(use_cdrv0_representation=True),
            Policy.IgnoreLocal.Participant,
            Policy.Userdata(b"%s%s;%s" % (_TYPE_HASH, cdr.typestore().hash_rihs01(port.type).encode(), _OURS)),
        )
        with _types_lock:
            topic = Topic(self._participant, dds_name, dds_type(port.type))
        return (DataWriter if port.publishes else DataReader)(self._participant, topic, qos)


def _join(domain: int, localhost: bool) -> _SharedDomain:
    with _domains_lock:
        if domain not in _domains:
            try:
                _domains[domain] = _SharedDomain(Domain(domain, _config(domain, localhost)), localhost)
            except (DDSException, UnicodeError):
                remedy = "Check that loopback is up." if localhost else "Check the network, and CYCLONEDDS_URI."
                raise InputError(f"Cyclone DDS cannot join the ROS domain {domain}. {remedy}") from None
        shared = _domains[domain]
        if shared.localhost != localhost:
            raise InputError(f"all devices on the ROS domain {domain} must have the same `localhost`.")
        shared.nodes += 1
        return shared


def _config(domain: int, localhost: bool) -> str:
    """On loopback the user's own configuration does not count, as it could name other interfaces or peers."""
    if not localhost:
        return f"{_CONFIG},{os.environ.get('CYCLONEDDS_URI', '')}"
    ports_left = 65_535 - (7411 + 250 * domain)
    return f"{_CONFIG},{_LOOPBACK_CONFIG.format(last_index=min(_MOST_PARTICIPANTS, ports_left // 2))}"


def _take_all(reader: Any) -> Iterator[Any]:
    while samples := reader.take(_BATCH):
        yield from samples


def _port_of(endpoint: Any, publishes: bool) -> Port | None:
    """None for the replies of services, and for what is not ROS."""
    prefix, slash, name = endpoint.topic_name.partition("/")
    if prefix not in ("rt", "rq"):
        return None
    qos = endpoint.qos
    deadline, liveliness = qos[Policy.Deadline], qos[Policy.Liveliness.Automatic]
    limits = (deadline and deadline.deadline, liveliness and liveliness.lease_duration)
    return Port(
        topic=slash + (name.removesuffix("Request") if prefix == "rq" else name),
        type=ros_type(endpoint.type_name),
        publishes=publishes,
        is_reliable=isinstance(qos[Policy.Reliability], Policy.Reliability.Reliable),
        is_latched=qos[Policy.Durability] not in (None, Policy.Durability.Volatile),
        has_deadline=any(0 < limit < _LONGEST_DEADLINE_NS for limit in limits if limit),
    )


def _has_a_server_on_cyclone(writer: Any) -> bool:
    """rmw_cyclonedds puts a header before each request, and Fast DDS drops a request that has one."""
    servers = map(writer.get_matched_subscription_data, writer.get_matched_subscriptions())
    return any(server is not None and server.key.bytes.startswith(_CYCLONE) for server in servers)


def _gid(entity: Any) -> cdr.Fields:
    return {"data": list(entity.guid.bytes)}


def _is_acknowledged(writer: Any, seconds: float) -> bool:
    return bool(writer._wait_for_acks(writer._ref, to_ns(seconds)) == 0)
