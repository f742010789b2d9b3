"""From the mind's waypoints to the nodes and edges of orders. A path starts where the vehicle is."""

import itertools
import math
from collections.abc import Sequence

from hil.hardware.drivers.vda5050.messages import Edge, Node, NodePosition, Order

Point = tuple[float, float]

SAME_PLACE = 0.02  # metres


def stretch(path: Sequence[Point], start: float, end: float) -> list[Point]:
    """The path's corners between two distances along it, and the point at which that stretch ends."""
    points, travelled = [], 0.0
    for a, b in itertools.pairwise(path):
        if (length := math.dist(a, b)) == 0:
            continue
        taken = min(length, end - travelled)
        travelled += taken
        if travelled > start + SAME_PLACE:
            points.append(_between(a, b, taken / length))
            start = travelled
        if taken < length:
            break
    return points


def project(point: Point, path: Sequence[Point]) -> tuple[float, float]:
    """How far a point is from the path, and how far along it the nearest place lies."""
    best, travelled = (math.dist(point, path[0]), 0.0), 0.0
    for a, b in itertools.pairwise(path):
        if length := math.dist(a, b):
            ahead = ((point[0] - a[0]) * (b[0] - a[0]) + (point[1] - a[1]) * (b[1] - a[1])) / length
            ahead = min(max(ahead, 0.0), length)
            best = min(best, (math.dist(point, _between(a, b, ahead / length)), travelled + ahead))
            travelled += length
    return best


def new_order(order_id: str, places: Sequence[NodePosition], speed: float) -> Order:
    """An order that is released throughout. Its first place is where the vehicle stands."""
    return _chain(order_id, 0, 0, places, speed)


def extended(order: Order, places: Sequence[NodePosition], speed: float) -> Order:
    """The update that releases more places after an order's last node."""
    last = order.nodes[-1]
    assert last.node_position is not None
    return _chain(order.order_id, order.order_update_id + 1, last.sequence_id, [last.node_position, *places], speed)


def _chain(order_id: str, update: int, first: int, places: Sequence[NodePosition], speed: float) -> Order:
    nodes = [
        Node(node_id=f"{order_id}-{number}", sequence_id=number, released=True, node_position=place, actions=[])
        for number, place in zip(itertools.count(first, 2), places)
    ]
    edges = [
        Edge(
            edge_id=f"{order_id}-{start.sequence_id + 1}",
            sequence_id=start.sequence_id + 1,
            released=True,
            start_node_id=start.node_id,
            end_node_id=end.node_id,
            max_speed=speed,
            actions=[],
        )
        for start, end in itertools.pairwise(nodes)
    ]
    return Order(order_id=order_id, order_update_id=update, nodes=nodes, edges=edges)


def _between(a: Point, b: Point, share: float) -> Point:
    return a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1])
