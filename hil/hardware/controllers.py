"""What passes between a real controller and the simulated body that it drives, whatever the link."""

from hil.hardware.readings import Drive, Pose

_FASTEST = 1000.0  # m/s or rad/s; beyond it the units are wrong
_LONGEST_TTL = 60.0


def asked_drive(v: float | None, w: float | None, ttl: float | None) -> Drive | None:
    if v is None or w is None or max(abs(v), abs(w)) > _FASTEST:
        return None
    return Drive(v, w, Drive.ttl if ttl is None else min(max(ttl, 0.0), _LONGEST_TTL))


def told_state(state: Pose, speed: float, turn_rate: float, now: float) -> dict[str, float]:
    stamp = now if state.stamp is None else state.stamp
    return {"x": state.x, "y": state.y, "heading": state.heading or 0.0, "t": stamp, "v": speed, "w": turn_rate}
