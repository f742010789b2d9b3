"""Reads a motion log from a bag of ROS 1 or ROS 2."""

import math
from array import array
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from hil.core.arrays import Floats
from hil.core.errors import InputError
from hil.core.wording import listed, quoted
from hil.ros import cdr
from hil.ros.bag_clocks import has_usable_stamps, lateness_at
from hil.ros.bag_frames import is_odometry_frame
from hil.ros.bag_poses import BagPoses
from hil.ros.bag_tracks import Keys, Track
from hil.ros.bags import Bag, open_bag
from hil.ros.transforms import seconds_of
from hil.twin.motion_log import MotionLog

Stamps = Literal["keep", "shift"]

_KEYS = Keys("--poses", "--fixed-frame")
_USUAL_LATENCY = 0.1  # seconds after its stamp, within which a message is taken to be on the recorder's clock
_LONGEST_LATENCY = 1.0  # seconds; a message that seems later is on another clock
_NEGLIGIBLE = 0.01  # seconds
_LEAST_RISE = 0.1  # metres
_STEEPEST = 0.3  # of a ramp, in metres of rise for each metre
_FLAT = 0.1  # the share of the change of z within which y stays, if y is the height


@dataclass(frozen=True)
class BagOptions:
    commands: str | None = None
    poses: str | None = None
    fixed_frame: str | None = None
    stamps: Stamps | None = None


def read_bag(path: Path, options: BagOptions) -> MotionLog:
    """The log is on the clock of the poses. Each command holds until the next, whatever the base does in a silence."""
    with open_bag(path) as bag:
        topic = _command_topic(bag, options.commands)
        track = _track(bag, options)
        commands = _commands(bag, topic)
    frame = f", in the frame '{track.frame}'" if track.frame else ""
    notes = [f"The commands are those of {topic}, and the poses those of {track.source}{frame}."]
    notes += [f"In {bag.name}, {note}." for note in bag.notes]
    if _is_odometry(bag, track, options):
        notes.append(
            f"The poses of {track.source} are odometry. If they are odometry alone, the fit describes the robot's "
            "wheels. It cannot show slip, or a wrong size of wheel."
        )
    pose_times = _times(track.source, track.stamps, track.received, notes)
    stamps, received = commands[:, :2].T
    is_stamped = bag.topics[topic].kind == cdr.TWIST_STAMPED
    sent = _times(topic, stamps, received, notes) if is_stamped else received
    behind = lateness_at(received, pose_times, track.received) - lateness_at(received, sent, received)
    earliest = -_NEGLIGIBLE if sent is received else -_USUAL_LATENCY
    if _should_shift(track.source, behind, earliest, options.stamps, notes):
        sent = sent - behind
    return MotionLog(
        np.column_stack([sent, commands[:, 2:]]),
        np.column_stack([pose_times, track.poses[:, [0, 1, 3]]]),
        f"the commands on {topic}",
        f"the poses of {track.source}",
        tuple(notes),
        has_every_command=True,
    )


def _command_topic(bag: Bag, name: str | None) -> str:
    topics = bag.topics_of(cdr.TWIST, cdr.TWIST_STAMPED)
    if not topics:
        problem = f"{bag.name} has no commands: no topic is a Twist or a TwistStamped"
        raise InputError(f"{problem}. Record the base's cmd_vel too. It has {bag.contents}.")
    if name is not None:
        if (topic := f"/{name.removeprefix('/')}") not in topics:
            problem = f"--commands names '{name}', which is no topic with a Twist or a TwistStamped in {bag.name}"
            raise InputError(f"{problem}. Choose from: {listed(topics, like=topic)}.")
        return topic
    # Trackers publish measured velocities in the same types.
    candidates = [topic for topic in topics if "cmd" in topic] or topics
    if len(candidates) > 1:
        remedy = f"Choose the one that the base listens to with --commands: {listed(topics)}."
        raise InputError(f"{bag.name} has several topics that could be the commands. {remedy}")
    return candidates[0]


def _track(bag: Bag, options: BagOptions) -> Track:
    poses = BagPoses(bag, _KEYS)
    sources = poses.choose(None if options.poses is None else [options.poses])
    if len(sources) > 1:
        raise poses.ambiguity("has the poses of several bodies")
    first, *others = poses.tracks(sources, options.fixed_frame, follow_tf=False)
    if others:
        bodies = quoted(track.body for track in (first, *others))
        raise poses.ambiguity(f"has the poses of several bodies on {first.source}: {bodies}")
    _check_up_axis(first)
    return first


def _check_up_axis(track: Track) -> None:
    """Motion capture and cameras often have y as the vertical, and a heading about z then means nothing."""
    x, y, z = np.ptp(track.poses[:, :3], axis=0).tolist()
    if z > max(_LEAST_RISE, _STEEPEST * x) and y < _FLAT * z:
        problem = f"in the poses of {track.source}, z changes by {z:.2f} m and y by {y:.2f} m, as if y were the height"
        raise InputError(f"{problem}. Record them with z up, or give a frame that has z up with --fixed-frame.")


def _commands(bag: Bag, topic: str) -> Floats:
    """[k, 4]: the stamp or 0, the time at which it was received, the speed and the turn rate."""
    values = array("d")

    def take(_topic: str, received: float, message: Any) -> None:
        twist = getattr(message, "twist", message)
        if not (math.isfinite(twist.linear.x) and math.isfinite(twist.angular.z)):
            raise ValueError("a command that is not finite")
        stamp = 0.0 if twist is message else seconds_of(message.header.stamp)
        values.extend((stamp, received, twist.linear.x, twist.angular.z))

    bag.read([topic], take)
    return np.frombuffer(values).reshape(-1, 4)


def _is_odometry(bag: Bag, track: Track, options: BagOptions) -> bool:
    """A topic of Odometry counts in any frame, unless TF has corrected it."""
    has_the_type = track.source in bag.topics_of(cdr.ODOMETRY) and options.fixed_frame is None
    return has_the_type or is_odometry_frame(track.frame)


def _times(source: str, stamps: Floats, received: Floats, notes: list[str]) -> Floats:
    if has_usable_stamps(stamps, received):
        return stamps
    notes.append(f"The stamps of {source} are zero, repeat or jump, so the recorder's times are used.")
    return received


def _should_shift(source: str, behind: Floats, earliest: float, choice: Stamps | None, notes: list[str]) -> bool:
    """`behind` is by how much the clock of the poses seems to be behind that of the commands, at each command.

    A bag cannot tell a clock that is behind from messages that come late. Either changes the delay by as much.
    """
    least, usual, most = np.quantile(behind, [0.1, 0.5, 0.9]).tolist()
    may_be_latency = earliest <= least and most < _LONGEST_LATENCY
    order = "after" if usual > 0 else "before"
    seen = f"poses of {source} are received {abs(usual):.3f} s {order} their stamps, by the clock of the commands"
    if most - least > _NEGLIGIBLE:
        seen += f", and that ranges from {least:.3f} to {most:.3f} s"
    if choice is None and may_be_latency and most > _USUAL_LATENCY:
        keep = "--stamps keep if all computers share one clock and the poses take that long to come"
        raise InputError(f"the {seen}. Give {keep}, or --stamps shift if their clocks differ.")
    if choice == "shift" or (choice is None and not may_be_latency):
        notes.append(f"The {seen}. That was taken out, so `delay` includes their latency.")
        return True
    if choice is None and abs(usual) > _NEGLIGIBLE:
        cause = "latency" if usual > 0 else "the latency of the commands, so it is part of `delay`"
        notes.append(f"The {seen}. That is taken to be {cause}. If the clocks differ, give --stamps shift.")
    return False
