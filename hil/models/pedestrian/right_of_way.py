"""Who makes way for whom. Both movement models add these rules, because neither can clear a jam by itself.

A person always makes way for machines. A person without a goal also makes way for other people. A person with a goal
makes way for oncoming people while their direction has the right of way. The right of way follows from the time and
each person's heading. So a whole stream yields at once, and all hosts agree without a message.
"""

import math

from hil.core.geometry.primitives import norm, offset_to_segment
from hil.core.geometry.spatial_index import room_at
from hil.core.kernel import subroutine
from hil.core.messages import VX, VY, X, Y, Z
from hil.models.navigation.surroundings import Surroundings
from hil.models.pedestrian.view import DISTANCE, EXTRA_CLEARANCE, GAP, TO_X, TO_Y, View, Walker

_RIGHT_OF_WAY_TIME = 20.0  # seconds for which one of two opposite directions has the right of way
_FREE_AHEAD_OF_PERSON = 0.5  # metres that are left free ahead of a person with the right of way
_FREE_AHEAD_OF_MACHINE = 0.3  # metres that are left free ahead of a machine at rest, so that it can start
_MACHINE_TRAVEL_TIME = 1.0  # seconds of a machine's travel that are added to that distance
_FADE_DISTANCE = 0.15  # metres round the free space, over which the urge to leave that space fades
_SIDESTEP = 0.7  # how much a person who is directly in the way steps aside, rather than back
_KEEP_RIGHT = 0.15  # metres. People pass an oncoming body on the left only if that is this much nearer. Lanes result.
_KEEP_RIGHT_OTHERWISE = 0.02  # metres. The same, for a body that is not oncoming.
_FLOWING_SPEED = 0.3  # m/s. Nobody makes way for a person who moves faster than this in the same direction.
_ONCOMING = -0.3  # the cosine of the angle between two headings


def favoured_direction(t: float) -> tuple[float, float]:
    """When two people meet, the one who faces more in this direction has the right of way.

    The direction rotates, so that every heading gets a turn.
    """
    angle = math.pi * t / _RIGHT_OF_WAY_TIME
    return math.cos(angle), math.sin(angle)


@subroutine
def is_oncoming(view: View, body: int, want_x: float, want_y: float) -> bool:
    return bool(view.facings[view.rows[body], 0] * want_x + view.facings[view.rows[body], 1] * want_y < _ONCOMING)


@subroutine
def is_follower(view: View, body: int, want_x: float, want_y: float) -> bool:
    """Whether a body is a person who follows in a similar direction. Of two people who merge, exactly one follows."""
    face_x, face_y = view.facings[view.rows[body], 0], view.facings[view.rows[body], 1]
    ahead = (face_x + want_x) * view.bodies[body, TO_X] + (face_y + want_y) * view.bodies[body, TO_Y]
    return bool(view.bodies[body, EXTRA_CLEARANCE] == 0 and ahead < 0 and not is_oncoming(view, body, want_x, want_y))


@subroutine
def make_way(
    view: View,
    seen: int,
    around: Surroundings,
    walker: Walker,
    want_x: float,
    want_y: float,
    favoured: tuple[float, float],
) -> tuple[float, float, float]:
    """The direction out of others' way, and the urge to go there, from 0 to 1. `want` is 0 without a goal."""
    away_x = away_y = urge = 0.0
    is_idle = want_x == 0 and want_y == 0
    for body in range(seen):
        other = view.rows[body]
        gap = view.bodies[body, GAP]
        is_peer = view.bodies[body, EXTRA_CLEARANCE] == 0  # a simulated person, who follows these rules too
        vx, vy = around.motion[other, VX], around.motion[other, VY]
        if is_peer and (gap > _FREE_AHEAD_OF_PERSON + _FADE_DISTANCE or vx * want_x + vy * want_y > _FLOWING_SPEED):
            continue
        face_x, face_y = view.facings[other, 0], view.facings[other, 1]
        to_x, to_y = view.bodies[body, TO_X], view.bodies[body, TO_Y]
        distance = view.bodies[body, DISTANCE]
        if is_peer:
            has_right_of_way = (face_x - want_x) * favoured[0] + (face_y - want_y) * favoured[1] > 0
            faces_away = face_x * to_x + face_y * to_y > 0
            must_yield = is_idle or (has_right_of_way and is_oncoming(view, body, want_x, want_y))
            if faces_away or not must_yield:
                continue
            free_x, free_y = _FREE_AHEAD_OF_PERSON * face_x, _FREE_AHEAD_OF_PERSON * face_y
        else:
            free_x = _FREE_AHEAD_OF_MACHINE * face_x + _MACHINE_TRAVEL_TIME * vx
            free_y = _FREE_AHEAD_OF_MACHINE * face_y + _MACHINE_TRAVEL_TIME * vy
        x, y = to_x * distance, to_y * distance
        dx, dy = offset_to_segment(0.0, 0.0, x, y, x + free_x, y + free_y)
        apart = max(norm(dx, dy), 1e-9)
        strength = min(1 - (apart - (distance - gap)) / _FADE_DISTANCE, 1.0)
        if strength > 0:
            side = passing_side(view, body, around, walker, -face_x, -face_y)
            aside = side * _SIDESTEP * max(-face_x * to_x - face_y * to_y, 0.0)
            away_x += strength * (aside * face_y - (dx / apart + to_x) / 2)
            away_y += strength * (-aside * face_x - (dy / apart + to_y) / 2)
            urge = max(urge, strength)
    length = max(norm(away_x, away_y), 1.0)
    return away_x / length, away_y / length, urge


@subroutine
def steer_round_machines(
    view: View, seen: int, around: Surroundings, walker: Walker, want_x: float, want_y: float, left: float
) -> tuple[float, float]:
    """The wanted direction, turned to just clear the nearest machine within the remaining `left` metres."""
    nearest = seen
    for body in range(seen):
        if view.bodies[body, EXTRA_CLEARANCE] > 0 and (
            nearest == seen or view.bodies[body, GAP] < view.bodies[nearest, GAP]
        ):
            to_x, to_y = view.bodies[body, TO_X], view.bodies[body, TO_Y]
            distance = view.bodies[body, DISTANCE]
            ahead, aside = (to_x * want_x + to_y * want_y) * distance, (to_x * want_y - to_y * want_x) * distance
            if 0 < ahead < left and abs(aside) < distance - view.bodies[body, GAP] + _FADE_DISTANCE:
                nearest = body
    if nearest == seen:
        return want_x, want_y
    to_x, to_y = view.bodies[nearest, TO_X], view.bodies[nearest, TO_Y]
    distance = view.bodies[nearest, DISTANCE]
    sine = min((distance - view.bodies[nearest, GAP] + _FADE_DISTANCE) / distance, 1.0)
    cosine = math.sqrt(1 - sine * sine)
    sine = sine * passing_side(view, nearest, around, walker, want_x, want_y)
    return cosine * to_x - sine * to_y, sine * to_x + cosine * to_y


@subroutine
def passing_side(view: View, body: int, around: Surroundings, walker: Walker, ex: float, ey: float) -> float:
    """The side on which to pass a body when heading along (ex, ey): 1 for left, -1 for right.

    The nearer side is chosen, unless the body is a machine and a wall leaves no room on that side.
    """
    distance = view.bodies[body, DISTANCE]
    to_the_left = (ex * view.bodies[body, TO_Y] - ey * view.bodies[body, TO_X]) * distance
    right_bias = _KEEP_RIGHT if is_oncoming(view, body, ex, ey) else _KEEP_RIGHT_OTHERWISE
    side = -1.0 if to_the_left > -right_bias else 1.0
    if view.bodies[body, EXTRA_CLEARANCE] == 0:
        return side
    # Test for walls halfway between the machine's centre and the far shoulder of a person who passes the machine.
    pose = around.motion[view.rows[body]]
    half = (distance - view.bodies[body, GAP] + walker.radius) / 2
    for choice in (side, -side):
        x, y = pose[X] - choice * half * ey, pose[Y] + choice * half * ex
        if room_at(around.walls, x, y, pose[Z], walker.height) >= half:
            return choice
    return side
