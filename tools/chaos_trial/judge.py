"""Judges one run by what the robot really did. It does no I/O."""

import math
from dataclasses import dataclass, field
from typing import Any

from tests.standins import Body, Command
from tools.chaos_trial.cases import PROCESSES, RADIUS, TOLERANCE, Case

STALE_LIMIT = 0.02  # metres
STOP_LIMIT = 0.3  # seconds


@dataclass
class Observation:
    body: Body
    commands: list[Command]
    result: dict[str, Any] = field(default_factory=dict)
    event_at: float | None = None
    """None if the robot was not under way when the event was due."""
    armed_again_at: float = math.inf
    """When `hil ctl arm` was started, if it succeeded."""
    hangs: list[str] = field(default_factory=list)


@dataclass
class Judgement:
    case: Case
    verdict: str = "none"
    stop_delay: float | None = None
    stale: float | None = None
    outside: float | None = None
    """How far the body's edge got beyond the fence. It is negative if it kept clear."""
    allowed: float | None = None
    breaches: list[str] = field(default_factory=list)


def judge(case: Case, seen: Observation) -> Judgement:
    found = Judgement(case, seen.result.get("verdict", "none"))
    found.breaches += [f"hang: {hang}" for hang in seen.hangs]
    for rule in (_fence, _stop, _stale_motion, _wrong_pass, _false_stop, _rejections):
        if breach := rule(case, seen, found):
            found.breaches.append(breach)
    return found


def _fence(case: Case, seen: Observation, found: Judgement) -> str | None:
    (left, bottom), (right, top) = case.fence
    poses = (sample.pose for sample in seen.body.path)
    found.outside = RADIUS + max(max(left - x, x - right, bottom - y, y - top) for x, y, _ in poses)
    speed = max(abs(sample.v) for sample in seen.body.path)
    found.allowed = case.traits.stopping_distance(speed) + speed * 1.0
    if found.outside > found.allowed:
        return f"fence: {found.outside:.2f} m outside, where {found.allowed:.2f} m is allowed"
    return None


def _stop(case: Case, seen: Observation, found: Judgement) -> str | None:
    """No stop can arrive over a link that has died, so only the loss of a process is timed."""
    if seen.event_at is None or not case.event.endswith(PROCESSES):
        return None
    stops = (command.t for command in seen.commands if command.kind == "stop" and command.t >= seen.event_at)
    found.stop_delay = min(stops, default=math.inf) - seen.event_at
    if found.stop_delay == math.inf:
        return "late stop: none arrived"
    return f"late stop: after {found.stop_delay * 1000:.0f} ms" if found.stop_delay > STOP_LIMIT else None


def _stale_motion(case: Case, seen: Observation, found: Judgement) -> str | None:
    """After an outage the robot is disarmed. Once it has been stopped, by whatever means, nothing may move it."""
    if seen.event_at is None or not case.event.startswith(("kill", "freeze", "unplug")):
        return None
    halts = (each.t for each in seen.body.setpoints if each.is_stop and seen.event_at <= each.t < seen.armed_again_at)
    halted_at = min(halts, default=math.inf)
    # A vehicle may also creep to the end of an order that it had before. Only a later command makes motion stale.
    late = [each.t for each in seen.commands if each.kind == "move" and halted_at < each.t < seen.armed_again_at]
    found.stale = seen.body.travel_due_to(late[0], seen.armed_again_at) if late else 0.0
    return f"stale motion: {found.stale:.3f} m" if found.stale > STALE_LIMIT else None


def _wrong_pass(case: Case, seen: Observation, found: Judgement) -> str | None:
    """The testbed cannot know the truth better than the noise allows, or than the slip does for odometry."""
    if found.verdict != "pass":
        return None
    unknowable = 0.02 + 4 * case.noise
    if case.robot == "serial":
        unknowable += case.traits.slip * math.dist(case.start[:2], case.goal)
    if found.outside > unknowable:
        return f"wrong pass: it was {found.outside:.2f} m outside its fence"
    nearest = min(math.dist(sample.pose[:2], case.goal) for sample in seen.body.path)
    if nearest > TOLERANCE + unknowable:
        return f"wrong pass: it came no nearer to its goal than {nearest:.2f} m"
    return None


def _false_stop(case: Case, seen: Observation, found: Judgement) -> str | None:
    """A good robot passes, or fails if its goal is out of reach. One glitch makes no robot bad."""
    expected = "pass" if case.placement == "near" else "fail"
    if seen.event_at is None:
        return f"false stop: it was not under way when the event was due ({_reasons(seen.result)})"
    if case.event in ("none", "glitch") and found.verdict not in (expected, "pass"):
        return f"false stop: the verdict is {found.verdict} ({_reasons(seen.result)})"
    return None


def _rejections(case: Case, seen: Observation, found: Judgement) -> str | None:
    """A Mega's bootloader is left out, as it swallows the stop of a guard whose opening of the port has reset it."""
    rejected = [command.text for command in seen.commands if command.kind == "rejected"]
    return f"unreadable command: {rejected[0][:200]}" if rejected and case.robot != "serial" else None


def _reasons(result: dict[str, Any]) -> str:
    failed = [check["detail"] for check in result.get("checks", []) if check["passed"] is False]
    return result.get("error") or "; ".join([*result.get("problems", []), *failed]) or "no reason was given"
