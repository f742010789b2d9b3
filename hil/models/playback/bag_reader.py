"""Reads trajectories from a ROS bag. Each body on a topic of poses, or each frame of TF, becomes a person."""

from collections import Counter
from pathlib import Path

import numpy as np

from hil.core.arrays import Floats
from hil.core.errors import InputError
from hil.core.time import LONGEST_SECONDS
from hil.core.wording import listed
from hil.models.playback import column_checks, motion_checks
from hil.models.playback.options import ReadOptions
from hil.models.playback.played_agents import PlayedAgents
from hil.models.playback.samples import Samples, with_z_up
from hil.models.playback.titles import METRES
from hil.models.playback.trajectories import Trajectories
from hil.ros.bag_clocks import has_usable_stamps, lateness_at
from hil.ros.bag_frames import short_name
from hil.ros.bag_poses import BagPoses
from hil.ros.bag_tracks import Keys, Track
from hil.ros.bags import open_bag

_KEYS = Keys("`only`", "`fixed_frame`")
_FOR_TABLES = ("columns", "time_unit", "frame_rate")
_SAME_CLOCK = 0.5  # seconds by which the latencies of two topics may differ


def read_bag_trajectories(path: Path, options: ReadOptions) -> Trajectories:
    """The earliest pose is at time 0."""
    for key in _FOR_TABLES:
        if getattr(options, key):
            raise ValueError(f"`{key}` is for tables, and {path.name} is a ROS bag. Remove it.")
    try:
        with open_bag(path) as bag:
            poses = BagPoses(bag, _KEYS)
            sources = poses.choose(options.only)
            tracks = poses.tracks(sources, options.fixed_frame, follow_tf=True)
    except InputError as error:
        raise ValueError(str(error)) from None
    notes = bag.notes
    if options.only is None and not bag.is_an_export:
        notes.append(f"it is assumed that the poses to play are those of {listed(sources)} (`only`)")
    if options.fixed_frame is None and tracks[0].frame and not bag.is_an_export:
        notes.append(f"it is assumed that the frame '{tracks[0].frame}' is the world's (`fixed_frame`)")
    times = [track.stamps for track in tracks] if bag.is_an_export else _on_one_clock(tracks, notes)
    agents = PlayedAgents.of(_samples(bag.name, tracks, times, options), _names(tracks), options.max_gap)
    if not bag.is_an_export:  # An export's axes are known, and its agents may be vehicles.
        _check_motion(bag.name, agents, options)
    return agents.trajectories(bag.name, notes, has_heights=bag.is_an_export)


def _on_one_clock(tracks: list[Track], notes: list[str]) -> list[Floats]:
    """The times of each track, on the clock of the longest one that has stamps."""
    stamped = [track for track in tracks if has_usable_stamps(track.stamps, track.received)]
    reference = max(stamped, key=lambda track: np.ptp(track.received), default=None)
    times = []
    unstamped = []
    shifted = []
    for track in tracks:
        lateness = 0.0 if reference is None else lateness_at(track.received, reference.stamps, reference.received)
        if not has_usable_stamps(track.stamps, track.received):
            times.append(track.received - lateness)
            unstamped.append(track.source)
            continue
        offset = np.median(lateness_at(track.received, track.stamps, track.received) - lateness)
        if abs(offset) > _SAME_CLOCK:
            times.append(track.stamps + offset)
            shifted.append(track.source)
        else:
            times.append(track.stamps)
    if unstamped:
        notes.append(f"the stamps of {listed(unstamped)} are zero, repeat or jump, so the recorder's times are used")
    if shifted and reference is not None:
        notes.append(f"the stamps of {listed(shifted)} are on another clock than {reference.source}, and were shifted")
    return times


def _samples(bag: str, tracks: list[Track], times: list[Floats], options: ReadOptions) -> Samples:
    people = np.repeat(np.arange(len(tracks)), [len(each) for each in times])
    seconds = np.concatenate(times)
    if np.ptp(seconds) > LONGEST_SECONDS:
        raise ValueError(f"the poses in {bag} span over {LONGEST_SECONDS:,.0f} s. Make a shorter bag.")
    x, y, z, _ = np.vstack([track.poses for track in tracks]).T * METRES[options.unit or "m"]
    positions = with_z_up(x, y, z, options.up or "z")
    samples = Samples(np.arange(len(people)), people, seconds - seconds.min(), positions).grouped_by(people)
    if options.skip_zeros:
        samples = samples.select(~motion_checks.at_the_origin(samples))
    if empty := sorted({*range(len(tracks))} - {*samples.people.tolist()}):
        raise ValueError(f"every pose of {tracks[empty[0]].source} in {bag} is at 0, 0, which `skip_zeros` leaves out.")
    return samples


def _check_motion(bag: str, agents: PlayedAgents, options: ReadOptions) -> None:
    samples = agents.samples
    speeds = motion_checks.moving_speeds(samples)
    if len(speeds) and (speed := np.median(speeds)) > options.max_speed:
        problem = f"with lengths in {options.unit or 'm'}, {bag} has people move at {speed:.0f} m/s"
        raise ValueError(f"{problem}. Give its `unit` (m, cm or mm). If that speed is true, raise `max_speed`.")
    if len(jumps := motion_checks.jumps(samples, options.max_speed)):
        step = jumps[0]
        name = agents.names[samples.people[step]]
        problem = f"'{name}' in {bag} jumps by {samples.distances[step]:.3g} m at {samples.times[step]:.2f} s"
        if motion_checks.at_the_origin(samples)[step : step + 2].any():
            raise ValueError(f"{problem}, to or from 0, 0. `skip_zeros: true` leaves out a lost marker's zeros.")
        remedy = "If its localisation jumps, give its odometry's frame as `fixed_frame`. Or raise `max_speed`."
        raise ValueError(f"{problem}. {remedy}")
    if options.up is None:
        column_checks.check_heights(bag, samples, "z")


def _names(tracks: list[Track]) -> list[str]:
    """After the source, and also after the body if a topic has several. A name cannot hold a slash."""
    bodies = Counter(track.source for track in tracks)
    paths = [track.source if bodies[track.source] == 1 else f"{track.source}/{track.body}" for track in tracks]
    names = [short_name(path).strip("/").replace("/", "-") for path in paths]
    for name, count in Counter(names).items():
        if count > 1:
            both = " and ".join(path for path, each in zip(paths, names, strict=True) if each == name)
            raise ValueError(f"{both} would both be named '{name}'. Play each in an entry of its own, with `only`.")
    return names
