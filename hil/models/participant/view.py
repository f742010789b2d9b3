"""What a display shows the person, taken from a scene."""

from dataclasses import dataclass
from typing import Any

from hil.core.scene import Scene
from hil.models.participant.protocol import APP, PARTICIPANT, participants


@dataclass(frozen=True)
class ParticipantView:
    is_in_the_world: bool
    suspended: str | None
    """Why the person cannot act now."""
    sees: list[dict[str, Any]]
    """The bodies in view, nearest first, as a detector reports them: id, kind, x, y, z, distance, bearing."""
    app: str
    prompts: list[str]
    """The answers that can be given now."""
    vehicle: str | None
    """The bus that the person is aboard. They have no body meanwhile."""


def participant_view(scene: Scene, name: str) -> ParticipantView:
    is_here = name in scene
    body = _latest(scene, PARTICIPANT, name) if is_here else {}
    app = _latest(scene, APP, name)
    # The app can be a user's own mind, which may send anything.
    offered = app["prompts"] if isinstance(app.get("prompts"), list) else []
    prompts = [*map(str, offered), *body.get("prompts", ())] if is_here and not body.get("suspended") else []
    text = str(app.get("text", ""))
    return ParticipantView(is_here, body.get("suspended"), body.get("sees", []), text, prompts, _vehicle(scene, name))


def present_body(scene: Scene, name: str) -> str:
    """The participant that a person is now, who was `name` before. After a bus ride it is another."""
    if name in scene or _vehicle(scene, name):
        return name
    names = participants(scene.scenario)
    here = [each for each in names if each in scene]
    for each in names:  # In a recording the time can also go back, to the ride or to before it.
        if _app_parameter(scene, each, "alights_as") == name and (each in here or _vehicle(scene, each)):
            return each
    if (after_the_ride := _app_parameter(scene, name, "alights_as")) in here:
        return str(after_the_ride)
    return here[0] if len(here) == 1 else name


def _vehicle(scene: Scene, name: str) -> str | None:
    """The app leaves the world with its person, so `aboard` stays its last word even after the ride."""
    has_boarded = name not in scene and _latest(scene, APP, name).get("status") == "aboard"
    has_alighted = _app_parameter(scene, name, "alights_as") in scene
    bus = _app_parameter(scene, name, "bus")
    return bus if has_boarded and not has_alighted and bus in scene else None


def _app_parameter(scene: Scene, name: str, key: str) -> str:
    entry = scene.scenario.entry_of_name(name)
    return str(entry.body.settings.get("params", {}).get(key, ""))


def _latest(scene: Scene, subject: str, sender: str) -> dict[str, Any]:
    message = scene.latched.get(subject, {}).get(sender)
    body = None if message is None else message.body
    return body if isinstance(body, dict) else {}
