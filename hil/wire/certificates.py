"""The certificates of a managed broker that other machines can reach.

They are kept between runs. The authority then has to be copied to another machine only once, and a machine whose
clock is a little behind is not shown a certificate that it takes to be from the future.
"""

import fcntl
import hashlib
import ipaddress
import os
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

import psutil

from hil.core.errors import InputError

_NEW_CERTIFICATE = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 3650"


@dataclass(frozen=True)
class Certificate:
    file: Path
    key: Path
    authority: Path


def broker_certificate(address: str) -> Certificate:
    """It covers the address, and this machine's names and IPv4 addresses."""
    folder = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state", "hil", "broker").absolute()
    names = ",".join(sorted(map(_alternative_name, {address, *_own_names()})))
    authority = folder / "ca.crt"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # Two runs that start together must not make an authority each.
            if not authority.exists():
                _issue(authority, "hil managed authority", "-addext", "keyUsage=critical,keyCertSign")
            file = folder / f"{hashlib.sha256(authority.read_bytes() + names.encode()).hexdigest()[:16]}.crt"
            if not file.exists():
                _issue(
                    file,
                    "hil managed broker",
                    *("-CA", authority, "-CAkey", authority.with_suffix(".key")),
                    *("-addext", f"subjectAltName={names}"),
                    *("-addext", "basicConstraints=CA:FALSE"),
                )
    except (OSError, subprocess.CalledProcessError) as error:
        cause = error.stderr.strip() if isinstance(error, subprocess.CalledProcessError) else error
        raise InputError(f"cannot make the broker's certificate in {folder}, which needs OpenSSL 3: {cause}") from None
    return Certificate(file, file.with_suffix(".key"), authority)


def _issue(file: Path, subject: str, *options: str | Path) -> None:
    outputs = ["-keyout", file.with_suffix(".key"), "-out", file]
    command = ["openssl", *_NEW_CERTIFICATE.split(), "-subj", f"/CN={subject}", *outputs, *options]
    subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True)


def _own_names() -> list[str]:
    host = socket.gethostname()
    interfaces = psutil.net_if_addrs().values()
    addresses = [each.address for interface in interfaces for each in interface if each.family == socket.AF_INET]
    return ["localhost", host, f"{host.partition('.')[0]}.local", *addresses]


def _alternative_name(name: str) -> str:
    try:
        return f"IP:{ipaddress.ip_address(name)}"
    except ValueError:
        return f"DNS:{name}"
