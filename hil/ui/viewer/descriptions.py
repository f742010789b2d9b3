"""What the panel says of the run, of a failure and of the selected agent, as HTML."""

import numpy as np

from hil.analysis.account.account import Account
from hil.analysis.decision_text import describe_decision
from hil.analysis.result import EXIT_STATUS
from hil.core.messages import Source
from hil.core.scene import Scene
from hil.ui.feeds import Snapshot
from hil.ui.viewer.marks import MOST_NAMED
from hil.ui.viewer.text import alert, bold, good_news, lines, to_copy
from hil.wire.operator_protocol import Outcome, verdict_line


def real_word(snapshot: Snapshot) -> str:
    return "fake" if snapshot.is_fake else "real"


def describe_run(snapshot: Snapshot, scene: Scene, is_live: bool) -> str:
    status = snapshot.status
    warning = alert(f"Lost: {snapshot.lost}") if snapshot.lost else ""
    state = "last seen" if snapshot.lost else status.state
    simulated, measured, extrapolated, stale = np.bincount(scene.sources, minlength=len(Source))
    real = f"{measured + extrapolated:,} {real_word(snapshot)}"
    return warning + lines(
        f"{'Live' if is_live else 'Recording'}, {state} at {status.t:.1f} of {status.duration:g} s",
        f"{simulated:,} simulated, {real} (ringed), {stale:,} stale (hollow)",
    )


def describe_verdict(verdict: str) -> str:
    banner = good_news if EXIT_STATUS.get(verdict) == 0 else alert
    return banner(verdict_line(verdict))


def describe_outcome(outcome: Outcome | None) -> str:
    if outcome is None:
        return lines("Its verdict has not come.")
    return describe_verdict(outcome.verdict) + lines(*outcome.reasons)


def describe_failure(account: Account) -> str:
    agents = ", ".join(account.agents[:MOST_NAMED])
    if len(account.agents) > MOST_NAMED:
        agents += f" and {len(account.agents) - MOST_NAMED} more"
    return (
        alert(account.incident.headline)
        + bold(*account.summary())
        + lines(agents and f"Agents: {agents}", *map(str, account.facts), "To run it again:")
        + to_copy("Command", account.command)
    )


def describe_agent(name: str, scene: Scene, vehicle: str | None) -> str:
    if vehicle is not None:
        return lines(f"Aboard {vehicle}.")
    if name in scene:
        agent = scene[name]
        x, y, z = agent.position
        motion = f"{agent.kind.capitalize()} at {x:.1f}, {y:.1f}, {z:.1f}; {agent.speed:.1f} m/s"
        return lines(motion, f"The pose is {agent.source}, and {agent.age:.1f} s old.")
    if name in scene.doors:
        return lines(f"Door, {scene.doors[name]:.0%} open.")
    entry = scene.scenario.entry_of_name(name)
    return lines("Not in the world." if entry.moves else f"{entry.kind.capitalize()}, without a body.")


def describe_decisions(name: str, snapshot: Snapshot) -> str:
    """The latest step comes first. The stages of one step keep their order."""
    texts = [f"{each.t:.1f} s: {describe_decision(each.stage, each.details)}" for each in snapshot.decisions_of(name)]
    return lines(*texts or [f"{name} has logged none."])
