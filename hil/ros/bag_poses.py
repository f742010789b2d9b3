"""Chooses among the poses in a bag. A source of poses is a topic, whose name begins with a slash, or a frame of TF."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property

import numpy as np

from hil.core.errors import InputError
from hil.core.wording import counted, listed
from hil.ros import cdr
from hil.ros.bag_frames import BagFrames
from hil.ros.bag_tracks import TRANSFORM_STAMPED, Keys, Track, TrackCollector, body_of
from hil.ros.bags import Bag
from hil.ros.transforms import frame_name

_POSE_KINDS = (cdr.ODOMETRY, cdr.POSE_STAMPED, cdr.POSE_WITH_COVARIANCE, TRANSFORM_STAMPED)
# Nav2, move_base and RViz have these topics, which do not say where a body is.
_REQUESTS = ("goal_pose", "goal", "current_goal", "goal_update", "initialpose")
_LEAST_LEAP = 0.02  # metres
_RETURN = 0.1  # the share of a leap within which the next pose is back at the one before
_MOST_LEAPING = 0.1  # the share of the poses that may leap and return. With noise along one line, about 0.05 do.


class BagPoses:
    def __init__(self, bag: Bag, keys: Keys) -> None:
        self._bag = bag
        self._keys = keys
        self._topics = bag.topics_of(*_POSE_KINDS)

    def choose(self, patterns: Sequence[str] | None) -> list[str]:
        """The sources that these names or patterns stand for. Without any, those that the bag leaves no doubt about."""
        if patterns is None:
            return self._default_sources()
        return list(dict.fromkeys(source for pattern in patterns for source in self._matching(pattern)))

    def tracks(self, sources: Sequence[str], fixed_frame: str | None, *, follow_tf: bool) -> list[Track]:
        """With `follow_tf`, a topic's poses are by default in the world's frame, and otherwise in their own."""
        fixed_frame = fixed_frame and frame_name(fixed_frame)
        topics = [source for source in sources if source in self._topics]
        frames = [source for source in sources if source not in self._topics]
        needs_tf = bool(frames or fixed_frame or follow_tf)
        collector = TrackCollector(self._bag, self._frames if needs_tf else None, fixed_frame, frames, self._keys)
        self._bag.read([*topics, *(self._frames.topics if needs_tf else ())], collector.take)
        by_source = collector.tracks()
        if empty := [source for source in sources if source not in by_source]:
            raise InputError(self._why_empty(empty[0], fixed_frame))
        tracks = [track for source in sources for track in by_source[source]]
        if early := collector.early:
            self._bag.note(f"poses that came before the transforms they need were left out ({early:,} in all)")
        for frame, count in collector.unplaced.items():
            poses = counted(count, "pose that needs it was", "poses that need it were")
            self._bag.note(f"the transform of '{frame}' stops coming, so {poses} left out")
        if mixed := dict.fromkeys(track.source for track in tracks if _leaps_to_and_fro(track)):
            self._bag.note(f"the poses of {listed(mixed)} leap to and fro, as if two nodes published them")
        self._check_one_frame(tracks)
        return tracks

    def ambiguity(self, problem: str) -> InputError:
        return InputError(f"{self._bag.name} {problem}. Choose with {self._keys.sources}. {self._offer()}")

    @cached_property
    def _frames(self) -> BagFrames:
        return BagFrames(self._bag)

    def _default_sources(self) -> list[str]:
        topics = [topic for topic in self._topics if topic.rpartition("/")[2] not in _REQUESTS]
        if self._bag.is_an_export and self._frames.moving:
            return self._frames.moving
        if not topics and self._frames.bodies:
            return self._frames.bodies
        if not topics:
            raise InputError(f"{self._bag.name} has no poses of anything that moves. {self._offer()}")
        if len(topics) > 1 or not self._tf_adds_no_body_to(topics[0]):
            raise self.ambiguity("has poses in several places")
        return topics

    def _tf_adds_no_body_to(self, topic: str) -> bool:
        """A robot publishes its odometry both on a topic and to TF."""
        bodies = self._frames.bodies
        if len(bodies) != 1:
            return not bodies
        children: set[str] = set()
        self._bag.read([topic], lambda _topic, _received, message: children.add(body_of(message)))
        return any(self._frames.are_one_body(child, bodies[0]) for child in children)

    def _matching(self, pattern: str) -> list[str]:
        if pattern in self._topics:
            return [pattern]
        if pattern in self._bag.topics:
            kind = self._bag.topics[pattern].kind
            problem = f"{self._keys.sources} names {pattern}, whose type is {kind}. Name a topic of poses, or a frame"
            raise InputError(f"{problem}. {self._offer()}")
        if pattern.startswith("/"):
            found = [topic for topic in self._topics if fnmatchcase(topic, pattern)]
        else:
            found = self._frames.matching(pattern)
        if not found:
            what = "topic with poses" if pattern.startswith("/") else "frame"
            problem = f"{self._keys.sources} names '{pattern}', which is no {what} in {self._bag.name}"
            raise InputError(f"{problem}. {self._offer()}")
        return found

    def _offer(self) -> str:
        parts = []
        if self._topics:
            parts.append(f"poses on the topics {listed(self._topics)}")
        if self._frames.moving:
            parts.append(f"the moving frames {listed(self._frames.moving)}")
        if parts:
            return f"It has {', and '.join(parts)}."
        kinds = ", ".join(kind.rpartition("/")[2] for kind in _POSE_KINDS)
        return f"Record TF, or one of {kinds}. It has {self._bag.contents}."

    def _why_empty(self, source: str, fixed_frame: str | None) -> str:
        frame = f"'{fixed_frame}'" if fixed_frame else "the world's frame"
        if source in self._topics:
            return f"every pose on {source} in {self._bag.name} came without the transforms that lead to {frame}."
        return f"the frame '{source}' in {self._bag.name} never moves in {frame}. {self._offer()}"

    def _check_one_frame(self, tracks: list[Track]) -> None:
        examples = {track.frame: track.source for track in tracks}
        if len(examples) > 1:
            places = listed(f"{source} is in '{frame}'" for frame, source in examples.items())
            remedy = f"Choose those of one frame with {self._keys.sources}"
            raise InputError(f"no transform in {self._bag.name} joins the frames of its poses: {places}. {remedy}.")


def _leaps_to_and_fro(track: Track) -> bool:
    """A bag of ROS 2 does not say who sent a message, so only the path shows that there were two senders."""
    points = track.poses[:, :3]
    steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    leaps = np.minimum(steps[:-1], steps[1:])
    returns = (leaps > _LEAST_LEAP) & (np.linalg.norm(points[2:] - points[:-2], axis=1) < _RETURN * leaps)
    return bool(returns.sum() > max(_MOST_LEAPING * len(points), 2))
