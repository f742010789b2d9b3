"""A private Mosquitto, as a child process that cannot outlive this one."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Self

from hil.core.errors import InputError
from hil.wire.broker import MANAGED, PASSWORD_VARIABLE, Broker
from hil.wire.certificates import broker_certificate

USER = "hil"

_LOOPBACK = "127.0.0.1"
_ANY_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}")
_START_TIMEOUT = 10.0
_FOLDER_PREFIX = "hil-broker-"
# The shell ends the broker when its own input closes, which happens however this process dies. It repeats the
# signal, because Mosquitto loses one that comes between its line "running" and its main loop.
_WRAPPER = """
exec 3<&0
"$0" -c "$1/mosquitto.conf" & broker=$!
(read _ <&3; trap '' TERM; while kill $broker; do sleep 0.02; done) & watcher=$!
wait $broker; kill $watcher; wait
rm -r "$1"
"""


def find_program(name: str = "mosquitto") -> str | None:
    """Packages often put the broker off the PATH."""
    prefixes = [sys.prefix, os.environ.get("CONDA_PREFIX", sys.prefix), "/usr", "/usr/local", "/opt/homebrew"]
    folders = [os.environ.get("PATH", ""), *(f"{prefix}/{folder}" for prefix in prefixes for folder in ("sbin", "bin"))]
    return shutil.which(name, path=os.pathsep.join(folders))


def free_port() -> int:
    with socket.create_server((_LOOPBACK, 0)) as server:
        return int(server.getsockname()[1])


class Mosquitto:
    """It listens on a free loopback port, unless `wanted.listen` says otherwise.

    Then it asks for a password and, beyond loopback, speaks only TLS.
    """

    def __init__(self, wanted: Broker | None = None) -> None:
        self._wanted = wanted or Broker(url=MANAGED)

    def __enter__(self) -> Self:
        if (program := find_program()) is None:
            remedy = "Install it (apt install mosquitto, brew install mosquitto), or use --broker memory."
            raise InputError(f"Mosquitto is not installed. {remedy}")
        for attempts_left in (2, 1, 0):  # Another process can take the free port first.
            try:
                self._start(program)
                break
            except InputError:
                if self._wanted.listen or not attempts_left:
                    raise
        return self

    def __exit__(self, *exception: object) -> None:
        assert self._wrapper.stdin is not None
        self._wrapper.stdin.close()
        self._wrapper.wait()

    def _start(self, program: str) -> None:
        address, _, port = (self._wanted.listen or f"{_LOOPBACK}:{free_port()}").rpartition(":")
        password = self._wanted.password() if self._wanted.listen else None
        if self._wanted.listen and not password:
            raise InputError(f"a broker that listens on {address} needs a password. Set {PASSWORD_VARIABLE}.")
        certificate = None if _ANY_LOOPBACK.fullmatch(address) else broker_certificate(address)
        folder = Path(tempfile.mkdtemp(prefix=_FOLDER_PREFIX))
        lines = [
            f"listener {port} {address}",
            "user root",  # Heeded only under root, where it would become a user who cannot read this folder.
            "set_tcp_nodelay true",
            "max_queued_messages 20000",
            "max_queued_bytes 64000000",
            "connection_messages false",
            f"password_file {_password_file(folder, password)}" if password else "allow_anonymous true",
        ]
        if certificate:
            lines += [f"certfile {certificate.file}", f"keyfile {certificate.key}"]
        (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        with (folder / "log").open("w+") as log:
            # Its own session keeps Ctrl-C from reaching it before the devices have been stopped through it.
            command = ["sh", "-c", _WRAPPER, program, str(folder)]
            self._wrapper = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
            )
            deadline = time.monotonic() + _START_TIMEOUT
            while " running" not in (output := os.pread(log.fileno(), 10_000, 0).decode(errors="replace")):
                if self._wrapper.poll() is not None or time.monotonic() > deadline:
                    self.__exit__()
                    cause = _why_not_started(output, certificate.file.parent if certificate else None)
                    raise InputError(f"Mosquitto did not start on {address}:{port}. {cause}")
                time.sleep(0.005)
        host = _LOOPBACK if address == "0.0.0.0" else address
        scheme = "mqtts" if certificate else "mqtt"
        url = f"{scheme}://{USER}@{host}:{port}" if password else f"{scheme}://{host}:{port}"
        # The workers of a cluster get this description, and cannot read this machine's files.
        ca_text = certificate.authority.read_text() if certificate else None
        self.broker = self._wanted.model_copy(update={"url": url, "listen": None, "ca_text": ca_text})


def _why_not_started(log: str, certificates: Path | None) -> str:
    """Its files have just been written. So if Mosquitto cannot open them or its log, AppArmor may confine it."""
    errors = [line[line.index("Error") :] for line in log.splitlines() if "Error" in line]
    is_denied = re.search(r"Unable to (open|load)", log) or ("mosquitto" not in log.lower() and not errors)
    if not is_denied:
        return " ".join(errors)
    rules = [f"{tempfile.gettempdir()}/{_FOLDER_PREFIX}*/* rw,"]
    if certificates:
        rules.append(f"{certificates}/* r,")
    remedy = (
        "AppArmor may keep it from files outside /etc/mosquitto, as on recent Ubuntu. "
        f"To allow them, add `{' '.join(rules)}` to /etc/apparmor.d/local/mosquitto, "
        "and run `sudo apparmor_parser -r /etc/apparmor.d/mosquitto`. Or give --broker the URL of a running broker."
    )
    return " ".join([*errors, remedy])


def _password_file(folder: Path, password: str) -> Path:
    file = folder / "passwords"
    file.touch(mode=0o600)
    file.write_text(f"{USER}:{password}\n")
    subprocess.run(
        [find_program("mosquitto_passwd") or "mosquitto_passwd", "-U", file], check=True, capture_output=True
    )
    return file
