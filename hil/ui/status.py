"""The state of a live run, as a few rows of text."""

from rich.console import Group, RenderableType
from rich.progress_bar import ProgressBar
from rich.table import Table

from hil.core.wording import counted
from hil.ui.console import plain
from hil.wire.host_protocol import DeviceStatus, Timing
from hil.wire.operator_protocol import Status


def status_view(status: Status) -> RenderableType:
    pace = "lockstep" if status.speed is None else f"speed {status.speed:g}"
    top = Table.grid(padding=(0, 1), expand=True)
    top.add_column(no_wrap=True)
    top.add_column(ratio=1)
    top.add_column(no_wrap=True)
    clock = f"{status.t:.1f} / {status.duration:g} s, {status.state}, {pace}"
    top.add_row(plain(status.scenario, "bold"), ProgressBar(status.duration, status.t), plain(clock))
    rows = Table.grid(padding=(0, 2))
    rows.add_column(no_wrap=True)
    rows.add_column(no_wrap=True)
    for device in status.devices:
        state = "disarmed" if device.actuator else "listening"
        if device.armed:
            state = "ARMED"
        detail = (
            device.problem
            or device.fault
            or f"{describe_wiring(device)}, {counted(device.readings, 'reading')}, {counted(device.errors, 'error')}"
        )
        rows.add_row(plain(device.agent), plain(state, "bold" if device.armed else "yellow"), plain(detail))
    for host in status.hosts:
        rows.add_row(
            plain(host.name), plain(host.state), plain(_describe_timing(host.timing) if host.timing else "", "dim")
        )
    for state, agents in (("paused", status.paused), ("stopped", status.stopped)):
        if agents:
            rows.add_row(plain("agents"), plain(state, "yellow"), plain(", ".join(agents)))
    for check in status.checks:
        if check.waiting:
            state_text = plain("waiting", "dim")
        elif check.passed:
            state_text = plain("holds", "green")
        else:
            state_text = plain("FAILED", "red")
        rows.add_row(plain(check.name), state_text, plain(check.detail))
    for cause, count in status.dropped.items():
        rows.add_row(plain("dropped"), plain(str(count), "yellow"), plain(cause))
    return Group(top, rows)


def _describe_timing(timing: Timing) -> str:
    parts = [f"{timing.utilisation:.0%} busy", f"{timing.missed_ticks} missed"]
    if loads := [load for load in timing.populations if load.surplus_time is not None]:
        tightest = min(loads, key=lambda load: load.surplus_time or 0.0)
        parts.append(f"surplus {1000 * (tightest.surplus_time or 0):.1f} ms ({tightest.surplus_rate:.2f})")
    if delays := [load.delay for load in timing.populations if load.delay is not None]:
        parts.append(f"delay {1000 * max(delays):+.1f} ms")
    if timing.clock_offset:
        parts.append(f"clock {1000 * timing.clock_offset:+.1f} ms, {timing.clock_drift_ppm:+.0f} ppm")
    if dropped := sum(timing.dropped.values()):
        parts.append(f"{dropped} dropped")
    return ", ".join(parts)


def describe_wiring(device: DeviceStatus) -> str:
    fake = "FAKE " if device.fake else ""
    if device.link == "memory":
        return f"{fake}{device.driver} in simulated time"
    terminal = "pseudo-terminal " if device.fake and "://" not in device.link else ""
    return f"{fake}{device.driver} on {terminal}{device.link}"
