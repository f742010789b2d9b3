"""The fields of a robot's status and of an order, as dotted paths. A `*` stands for any key or item."""

STATUS_FIELDS = (
    *("pose.x", "pose.y", "pose.z", "pose.heading", "pose.floor", "pose.health"),
    *("actuators.speed", "actuators.turn_rate", "actuators.health", "actuators.reason"),
    *("sensors.*", "activity", "order.id", "order.state", "refused.id", "refused.reason"),
    *("plan.*.x", "plan.*.y", "plan.*.z"),
)
STATUS_WORDS = {
    "pose.health": ("ok", "stale", "intermittent", "frozen", "biased"),
    "actuators.health": ("ok", "stalled", "lagging", "overspeed", "disarmed", "stale"),
    "sensors.*": ("ok", "off", "stale", "intermittent", "frozen", "biased"),
    "activity": ("idle", "moving", "waiting", "riding", "stopped"),
    "order.state": ("none", "active", "arrived", "cancelled"),
}
"""For the fields that hold one of a few words."""
_POINT_KEYS = ("x", "y", "z", "floor", "0", "1", "2")
ORDER_FIELDS = ("id", "cancel", *(f"{point}.{key}" for point in ("target", "route.*") for key in _POINT_KEYS))
