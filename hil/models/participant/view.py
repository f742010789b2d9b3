"""What a display shows the person, taken from a scene."""

from dataclasses import dataclass
from typing import Any

from hil.core.scene import Scene
from hil.models.participant.protocol import APP, PARTICIPANT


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


def participant_view(scene: Scene, name: str) -> ParticipantView:
    is_here = name in scene
    body = _latest(scene, PARTICIPANT, name) if is_here else {}
    app = _latest(scene, APP, name)
    # The app can be a user's own mind, which may send anything.
    offered = app["prompts"] if isinstance(app.get("prompts"), list) else []
    prompts = [*map(str, offered), *body.get("prompts", ())] if is_here and not body.get("suspended") else []
    return ParticipantView(is_here, body.get("suspended"), body.get("sees", []), str(app.get("text", "")), prompts)


def _latest(scene: Scene, subject: str, sender: str) -> dict[str, Any]:
    message = scene.latched.get(subject, {}).get(sender)
    body = None if message is None else message.body
    return body if isinstance(body, dict) else {}
