"""The keys that VDA 5050 2.1 allows in what a master sends, for a vehicle that refuses all others."""

from typing import Any

_HEADER = "headerId timestamp version manufacturer serialNumber"
_ACTION = ("actionType actionId blockingType", "actionDescription actionParameters")
_KEYS = {  # For each kind of object, its required and its optional keys. A nested kind has the name of its key.
    "order": (f"{_HEADER} orderId orderUpdateId nodes edges", "zoneSetId"),
    "instantActions": (f"{_HEADER} actions", ""),
    "nodes": ("nodeId sequenceId released actions", "nodeDescription nodePosition"),
    "nodePosition": ("x y mapId", "theta allowedDeviationXY allowedDeviationTheta mapDescription"),
    "edges": (
        "edgeId sequenceId released startNodeId endNodeId actions",
        "edgeDescription maxSpeed maxHeight minHeight orientation orientationType direction rotationAllowed "
        "maxRotationSpeed length trajectory corridor",
    ),
    "actions": _ACTION,
    "actionParameters": ("key value", ""),
}


def validate(kind: str, value: Any) -> None:
    """Raises `ValueError` for a key that is unknown or missing, at any depth."""
    if not isinstance(value, dict):
        raise ValueError(f"{kind} must be an object")
    required, optional = (set(names.split()) for names in _KEYS[kind])
    if unknown := value.keys() - required - optional:
        raise ValueError(f"unknown key {min(unknown)} in {kind}")
    if missing := required - value.keys():
        raise ValueError(f"no {min(missing)} in {kind}")
    for key in value.keys() & _KEYS.keys():
        for item in value[key] if isinstance(value[key], list) else [value[key]]:
            validate(key, item)
