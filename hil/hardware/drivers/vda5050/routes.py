"""Turns the mind's waypoints into the nodes and edges of orders. A path starts where the vehicle is."""

import contextlib
import itertools
import math
from collections.abc import Sequence

from hil.core.settings import FARTHEST
from hil.hardware.drivers.vda5050.messages import Edge, Node, NodePosition, Order

Point = tuple[float, float]

SAME_POINT = 0.02  # metres
ROUTE_TOLERANCE = 0.3  # metres. A node that is further to the side of the route is not on the route.
ANY_HEADING = 3.1415  # an allowedDeviationTheta that every schema accepts
_LARGEST_OVERSHOOT = 0.05  # metres. A node that is further past the route's end is not on the route.


def points_along(path: Sequence[Point], start: float, end: float) -> list[Point]:
    """The path's corners between the distances `start` and `end` along it, followed by the point at `end`."""
    points = []
    travelled = 0.0
    for a, b in itertools.pairwise(path):
        length = math.dist(a, b)
        if length == 0:
            continue
        used = min(length, end - travelled)
        travelled += used
        if travelled > start + SAME_POINT:
            points.append(_interpolate(a, b, used / length))
            start = travelled
        if used < length:
            break
    return points


def project(point: Point, path: Sequence[Point]) -> tuple[float, float]:
    """The distance from `point` to the path, and the distance along the path to the path's nearest point."""
    best = (math.dist(point, path[0]), 0.0)
    travelled = 0.0
    for a, b in itertools.pairwise(path):
        if length := math.dist(a, b):
            ahead = ((point[0] - a[0]) * (b[0] - a[0]) + (point[1] - a[1]) * (b[1] - a[1])) / length
            ahead = min(max(ahead, 0.0), length)
            best = min(best, (math.dist(point, _interpolate(a, b, ahead / length)), travelled + ahead))
            travelled += length
    return best


def is_on_path(point: Point, path: Sequence[Point]) -> bool:
    """True if a vehicle that is sent to the point stays on the path, and stops before the path ends."""
    aside, along = project(point, path)
    length = sum(itertools.starmap(math.dist, itertools.pairwise(path)))
    overshoot = math.dist(path[-2], point) - math.dist(path[-2], path[-1])
    return aside <= ROUTE_TOLERANCE and (along < length - SAME_POINT or overshoot <= _LARGEST_OVERSHOOT)


def node_position_at(
    point: Point, map_id: str, theta: float, deviation: float | None = None, theta_deviation: float = ANY_HEADING
) -> NodePosition:
    """Every node has a `theta`, because without it some vehicles drop the order and others assume 0."""
    x, y = round(point[0], 3), round(point[1], 3)
    return NodePosition(x=x, y=y, map_id=map_id, theta=theta, deviation=deviation, theta_deviation=theta_deviation)


def node_positions_along(start: NodePosition, points: Sequence[Point]) -> list[NodePosition]:
    """Each `theta` is the direction of arrival, so that a vehicle which ignores the deviation need not turn."""
    return [
        node_position_at(b, start.map_id, math.atan2(b[1] - a[1], b[0] - a[0]))
        for a, b in itertools.pairwise([start.point, *points])
    ]


def end_of(order: Order) -> NodePosition:
    end = order.nodes[-1].node_position
    assert end is not None
    return end


def point_in_node_id(node_id: str) -> Point | None:
    """The position of one of the testbed's nodes.

    The id holds the position, because a state need not give it and the order may be from an earlier run.
    """
    with contextlib.suppress(ValueError):
        _, x, y = node_id.split(":")
        if abs(float(x)) <= FARTHEST and abs(float(y)) <= FARTHEST:
            return float(x), float(y)
    return None


def new_order(order_id: str, positions: Sequence[NodePosition], speed: float) -> Order:
    """An order in which every node is released. The first position is where the vehicle stands."""
    return _chain(order_id, 0, 0, positions, speed)


def extended(order: Order, positions: Sequence[NodePosition], speed: float) -> Order:
    """The update that releases more nodes after an order's last node."""
    first = order.nodes[-1].sequence_id
    return _chain(order.order_id, order.order_update_id + 1, first, [end_of(order), *positions], speed)


def _chain(order_id: str, update: int, first: int, positions: Sequence[NodePosition], speed: float) -> Order:
    nodes = [
        Node(
            node_id=f"{order_id}-{number}:{position.x}:{position.y}",
            sequence_id=number,
            released=True,
            node_position=position,
        )
        for number, position in zip(itertools.count(first, 2), positions)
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


def _interpolate(a: Point, b: Point, share: float) -> Point:
    return a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1])
