"""Keeps two users of one machine from driving the same bench. `broker` does the same between machines.

The locks are `flock`s, which the kernel releases however their holder ends. There is one for the bench's file and one
for each device and each shared server, since each user may have a copy of the file.

There are two kinds of lock. A run holds both. A pytest session holds the claim from its first test to its last, so
that nobody moves a robot in between, and each of its workers holds the turn while it has a run.
"""

import contextlib
import dataclasses
import fcntl
import getpass
import hashlib
import os
import shlex
import socket
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from hil.config.bench import MAIN_SUBNET, Bench, HostSection
from hil.config.server_mapping import each_rule
from hil.core.errors import InputError
from hil.hardware.drivers import find_driver
from hil.hardware.links.types import link_type
from hil.hardware.settings import DeviceSettings
from hil.wire.broker import MANAGED, Broker

_FOLDER = Path("/tmp")  # not TMPDIR, which differs from user to user


@contextlib.contextmanager
def locked(bench: Bench, broker: Broker | None = None) -> Iterator[None]:
    """Lock the bench for one run. Raises `InputError`, with the holder's name, if it is in use.

    `broker` is the run's main broker, which may have been chosen in place of the bench's own.
    """
    if broker is not None:
        bench = dataclasses.replace(bench, file=bench.file.model_copy(update={"broker": broker}))
    if bench.session is not None:  # The pytest session holds both locks.
        yield
    else:
        with claim(bench), turn(bench, wait=False):
            yield


def claim(bench: Bench) -> contextlib.AbstractContextManager[None]:
    return _hold(bench, "claim", wait=False)


def turn(bench: Bench, wait: bool) -> contextlib.AbstractContextManager[None]:
    return _hold(bench, "turn", wait)


@contextlib.contextmanager
def _hold(bench: Bench, purpose: str, wait: bool) -> Iterator[None]:
    holder = describe_holder()
    with contextlib.ExitStack() as stack:
        # Every process locks in the same order, so that two that wait cannot deadlock.
        for identity, label in sorted(_things_to_lock(bench).items()):
            digest = hashlib.sha256(os.fsencode(identity)).hexdigest()[:24]
            file = open_lock_file(f"hil-{purpose}-{digest}.lock")
            stack.callback(os.close, file)
            try:
                fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                other = os.read(file, 1000).decode(errors="replace") or "another process"
                raise InputError(f"{label} is in use by {other}. Wait until that has ended.") from None
            os.ftruncate(file, 0)
            os.write(file, os.fsencode(holder))
        yield


def describe_holder() -> str:
    """This process in words, for the message to another user who finds the bench locked."""
    command = shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]])[:200]
    text = f"{_user()} since {time.strftime('%F %T')}, on {socket.gethostname()} in process {os.getpid()} ({command})"
    return text.encode(errors="replace").decode()


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # as in a container
        return f"user {os.getuid()}"


def open_lock_file(name: str) -> int:
    """A file that every user can lock and write to."""
    path = _FOLDER / name
    try:
        with contextlib.suppress(FileExistsError):
            file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL)
            os.fchmod(file, 0o666)
            return file
        return os.open(path, os.O_RDWR | os.O_NOFOLLOW)  # Linux refuses O_CREAT on another user's file in /tmp.
    except OSError as error:
        raise InputError(f"cannot lock the bench with {path}: {error.strerror}. Have its owner remove it.") from None


def _things_to_lock(bench: Bench) -> dict[str, str]:
    """For each identity, the words for it in a message."""
    if bench.document is None:
        return {}
    parts = {f"bench {bench.document.path.resolve()}": f"the bench {bench.document.path}"} if bench.devices else {}
    for name, broker in bench.shared_servers(bench.file.broker).items():
        if broker.url != MANAGED:
            for _, rule in each_rule(bench.mappings[name].send):
                parts[f"server {broker.address} {rule.filter}"] = f"the server '{name}' on {broker.url}"
    for agent, devices in bench.devices.items():
        for device in devices:
            if address := _address(device, bench):
                parts[f"device {address}"] = f"the device '{agent}' of the bench {bench.document.path}"
    return parts


def _address(device: DeviceSettings, bench: Bench) -> str | None:
    """It is the same for one device in any bench file. None if the device's address changes with each run."""
    host = bench.file.hosts.get(device.host or "", HostSection(local=True))

    def topics() -> list[str]:
        with bench.project.running():
            return find_driver(device.driver)(device).topics()

    broker = {MAIN_SUBNET: bench.file.broker, **bench.file.subnets}[host.subnet]
    return link_type(device, broker).address(None if host.local else device.host, topics)
