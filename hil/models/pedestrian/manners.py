"""Who makes way for whom. Both models of movement add this, as neither can undo a jam by itself.

People make way for machines always, for other people while they have nowhere to go, and for oncoming people when it
is the turn of the opposite direction. The turn follows from the time and the way that each faces. So a whole stream
yields at once, and all hosts agree on it without a message.
"""

import math

from hil.core.geometry.primitives import norm, offset_to_segment
from hil.core.geometry.spatial_index import room_at
from hil.core.kernel import subroutine
from hil.core.messages import VX, VY, X, Y, Z
from hil.models.navigation.surroundings import Surroundings
from hil.models.pedestrian.view import BERTH, DISTANCE, GAP, TO_X, TO_Y, View, Walker

_TURN = 20.0  # seconds for which one of two opposite directions has the right of way
_CLAIM = 0.5  # metres that are left free ahead of a person with the right of way
_MACHINE_CLAIM = 0.3  # ahead of a machine at rest, so that it can set off
_CLAIM_TIME = 1.0  # seconds of a machine's travel that are added to that
_EASE = 0.15  # metres round that space, over which the urge to leave it fades
_ASIDE = 0.7  # how much one who is dead ahead steps aside, rather than back
_KEEP_RIGHT = 0.15  # metres by which the left must be the nearer way round someone oncoming; this forms lanes
_FLOWING = 0.3  # m/s
_ONCOMING = -0.3  # the cosine of the angle between two headings


def favoured_direction(t: float) -> tuple[float, float]:
    """Of two who meet, the one who faces more this way has the right of way. It circles, so each gets a turn."""
    angle = math.pi * t / _TURN
    return math.cos(angle), math.sin(angle)


@subroutine
def is_oncoming(view: View, body: int, want_x: float, want_y: float) -> bool:
    return bool(view.facings[view.rows[body], 0] * want_x + view.facings[view.rows[body], 1] * want_y < _ONCOMING)


@subroutine
def goes_after(view: View, body: int, want_x: float, want_y: float) -> bool:
    """Whether a body is a person who goes much the same way, and is behind. Of two who merge, just one is."""
    face_x, face_y = view.facings[view.rows[body], 0], view.facings[view.rows[body], 1]
    ahead = (face_x + want_x) * view.bodies[body, TO_X] + (face_y + want_y) * view.bodies[body, TO_Y]
    return bool(view.bodies[body, BERTH] == 0 and ahead < 0 and not is_oncoming(view, body, want_x, want_y))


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
    """The direction that leads out of others' way, and the urge to take it, from 0 to 1. `want` is 0 for no goal."""
    away_x = away_y = urge = 0.0
    is_idle = want_x == 0 and want_y == 0
    for body in range(seen):
        other, gap, is_peer = view.rows[body], view.bodies[body, GAP], view.bodies[body, BERTH] == 0
        vx, vy = around.motion[other, VX], around.motion[other, VY]
        if is_peer and (gap > _CLAIM + _EASE or vx * want_x + vy * want_y > _FLOWING):
            continue
        face_x, face_y = view.facings[other, 0], view.facings[other, 1]
        to_x, to_y, distance = view.bodies[body, TO_X], view.bodies[body, TO_Y], view.bodies[body, DISTANCE]
        if is_peer:
            has_turn = (face_x - want_x) * favoured[0] + (face_y - want_y) * favoured[1] > 0
            if face_x * to_x + face_y * to_y > 0 or not (
                is_idle or (has_turn and is_oncoming(view, body, want_x, want_y))
            ):
                continue
            claim_x, claim_y = _CLAIM * face_x, _CLAIM * face_y
        else:
            claim_x, claim_y = _MACHINE_CLAIM * face_x + _CLAIM_TIME * vx, _MACHINE_CLAIM * face_y + _CLAIM_TIME * vy
        x, y = to_x * distance, to_y * distance
        dx, dy = offset_to_segment(0.0, 0.0, x, y, x + claim_x, y + claim_y)
        apart = max(norm(dx, dy), 1e-9)
        strength = min(1 - (apart - (distance - gap)) / _EASE, 1.0)
        if strength > 0:
            side = passing_side(view, body, around, walker, -face_x, -face_y)
            aside = side * _ASIDE * max(-face_x * to_x - face_y * to_y, 0.0)
            away_x += strength * (aside * face_y - (dx / apart + to_x) / 2)
            away_y += strength * (-aside * face_x - (dy / apart + to_y) / 2)
            urge = max(urge, strength)
    length = max(norm(away_x, away_y), 1.0)
    return away_x / length, away_y / length, urge


@subroutine
def round_machines(
    view: View, seen: int, around: Surroundings, walker: Walker, want_x: float, want_y: float, left: float
) -> tuple[float, float]:
    """The wanted direction, turned to graze the nearest machine that stands within the `left` metres to go."""
    nearest = seen
    for body in range(seen):
        if view.bodies[body, BERTH] > 0 and (nearest == seen or view.bodies[body, GAP] < view.bodies[nearest, GAP]):
            to_x, to_y, distance = view.bodies[body, TO_X], view.bodies[body, TO_Y], view.bodies[body, DISTANCE]
            ahead, aside = (to_x * want_x + to_y * want_y) * distance, (to_x * want_y - to_y * want_x) * distance
            if 0 < ahead < left and abs(aside) < distance - view.bodies[body, GAP] + _EASE:
                nearest = body
    if nearest == seen:
        return want_x, want_y
    to_x, to_y, distance = view.bodies[nearest, TO_X], view.bodies[nearest, TO_Y], view.bodies[nearest, DISTANCE]
    sine = min((distance - view.bodies[nearest, GAP] + _EASE) / distance, 1.0)
    cosine, sine = math.sqrt(1 - sine * sine), sine * passing_side(view, nearest, around, walker, want_x, want_y)
    return cosine * to_x - sine * to_y, sine * to_x + cosine * to_y


@subroutine
def passing_side(view: View, body: int, around: Surroundings, walker: Walker, ex: float, ey: float) -> float:
    """1 to pass a body on the left of e, -1 on the right: the nearer side, unless a machine leaves no room there."""
    distance = view.bodies[body, DISTANCE]
    to_the_left = (ex * view.bodies[body, TO_Y] - ey * view.bodies[body, TO_X]) * distance
    side = -1.0 if to_the_left > -(_KEEP_RIGHT if is_oncoming(view, body, ex, ey) else 0.02) else 1.0
    if view.bodies[body, BERTH] == 0:
        return side
    # Each probe is the middle of the strip between the machine's centre and the far shoulder of one who passes it.
    pose, half = around.motion[view.rows[body]], (distance - view.bodies[body, GAP] + walker.radius) / 2
    for choice in (side, -side):
        x, y = pose[X] - choice * half * ey, pose[Y] + choice * half * ex
        if room_at(around.walls, x, y, pose[Z], walker.height) >= half:
            return choice
    return side
