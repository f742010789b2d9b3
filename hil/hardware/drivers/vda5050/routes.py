"""From the mind's waypoints to the nodes and edges of orders. A path starts where the vehicle is."""

import contextlib
import itertools
import math
from collections.abc import Sequence

from hil.core.settings import FARTHEST
from hil.hardware.drivers.vda5050.messages import Edge, Node, NodePosition, Order

Point = tuple[float, float]

SAME_PLACE = 0.02  # metres
ASTRAY = 0.3  # metres beside the route, beyond which a node is not on it
ANY_HEADING = 3.1415  # an allowedDeviationTheta that every schema accepts
_BEYOND = 0.05  # metres past the route's end, beyond which a node is not on it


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


def is_on(point: Point, path: Sequence[Point]) -> bool:
    """Whether a vehicle that is sent to the point keeps to the path, and stops before the path ends."""
    aside, along = project(point, path)
    length = sum(itertools.starmap(math.dist, itertools.pairwise(path)))
    overshoot = math.dist(path[-2], point) - math.dist(path[-2], path[-1])
    return aside <= ASTRAY and (along < length - SAME_PLACE or overshoot <= _BEYOND)


def place_of(
    point: Point, map_id: str, theta: float, deviation: float | None = None, theta_deviation: float = ANY_HEADING
) -> NodePosition:
    """Every node has a `theta`, because some vehicles drop an order without one and others take it to be 0."""
    x, y = round(point[0], 3), round(point[1], 3)
    return NodePosition(x=x, y=y, map_id=map_id, theta=theta, deviation=deviation, theta_deviation=theta_deviation)


def places_along(start: NodePosition, points: Sequence[Point]) -> list[NodePosition]:
    """Each faces the way that the vehicle arrives, so one that ignores the deviation need not turn there."""
    return [
        place_of(b, start.map_id, math.atan2(b[1] - a[1], b[0] - a[0]))
        for a, b in itertools.pairwise([start.point, *points])
    ]


def end_of(order: Order) -> NodePosition:
    end = order.nodes[-1].node_position
    assert end is not None
    return end


def point_named(node_id: str) -> Point | None:
    """Where a node of ours is. Its id says so, because a state need not, and the order may be an earlier run's."""
    with contextlib.suppress(ValueError):
        _, x, y = node_id.split(":")
        if abs(float(x)) <= FARTHEST and abs(float(y)) <= FARTHEST:
            return float(x), float(y)
    return None


def new_order(order_id: str, places: Sequence[NodePosition], speed: float) -> Order:
    """An order that is released throughout. Its first place is where the vehicle stands."""
    return _chain(order_id, 0, 0, places, speed)


def extended(order: Order, places: Sequence[NodePosition], speed: float) -> Order:
    """The update that releases more places after an order's last node."""
    first = order.nodes[-1].sequence_id
    return _chain(order.order_id, order.order_update_id + 1, first, [end_of(order), *places], speed)


def _chain(order_id: str, update: int, first: int, places: Sequence[NodePosition], speed: float) -> Order:
    nodes = [
        Node(node_id=f"{order_id}-{number}:{place.x}:{place.y}", sequence_id=number, released=True, node_position=place)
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
        )
        for start, end in itertools.pairwise(nodes)
    ]
    return Order(order_id=order_id, order_update_id=update, nodes=nodes, edges=edges)


def _between(a: Point, b: Point, share: float) -> Point:
    return a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1])
