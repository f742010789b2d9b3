"""What the operator must know about the devices of a host that is gone. Each text follows the host's own message."""

from collections.abc import Collection

from hil.center.host_table import Host, HostTable
from hil.core.wording import quoted

_WHAT_STOPS_IT = (
    "The host's guard process sends a stop, unless the machine or the link is lost too. "
    "Without that stop, only a device's own timeout ends its motion, and some devices have none"
)


def after_sudden_loss(host: Host) -> str:
    """For a host that died or fell silent. A device may have been armed since its last heartbeat."""
    actuators = [device for device in host.heartbeat.devices if device.actuator]
    if host.plan.takes_steps or not host.is_ready or not actuators:
        return ""
    real = {device.agent for device in actuators if not device.fake}
    if not real:
        return ". It drove only fakes, so no real robot is still driving"
    return _warning(host, real, "" if real <= host.once_armed else ", if armed")


def after_no_confirmation(hosts: HostTable, names: Collection[str]) -> str:
    """For hosts that have not confirmed a command, which may have been a stop."""
    return "".join(after_sudden_loss(host) for host in hosts.present() if host.name in names)


def after_last_message(host: Host) -> str:
    """For a host that said that it failed or left, so that the center knows what was armed."""
    return _warning(host, host.once_armed, "") if host.once_armed else ""


def _warning(host: Host, agents: Collection[str], condition: str) -> str:
    scenario = host.plan.assignment.scenario
    are_robots = all(scenario.entry_of_name(agent).moves for agent in agents)
    names = quoted(sorted(agents))
    danger = f"{names} may still be {'driving' if are_robots else 'moving'}{condition}"
    return f". {danger}: look, and use the emergency stop. {_WHAT_STOPS_IT}"
