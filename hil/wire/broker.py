"""A broker's address and login. It says where a password is kept and never holds one, so it can be recorded."""

import os
import re
import ssl
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, unquote, urlsplit

from pydantic import field_validator, model_validator

from hil.core.errors import InputError, suggest
from hil.core.settings import LocalFile, Settings

MANAGED, MEMORY = "managed", "memory"
BROKER_VARIABLE = "HIL_BROKER"
PASSWORD_VARIABLE = "HIL_BROKER_PASSWORD"
PASSWORD_FILE_VARIABLE = "HIL_BROKER_PASSWORD_FILE"
CA_VARIABLE = "HIL_BROKER_CA"

_DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}


class Broker(Settings):
    """In a file it is a URL, `managed`, or a mapping of these keys."""

    url: str
    password_env: str | None = None
    password_file: LocalFile | None = None
    ca_file: LocalFile | None = None
    ca_text: str | None = None
    """The authority's certificate itself, as PEM. It takes the place of `ca_file`."""
    listen: str | None = None
    """For a managed broker that other machines must reach: ADDRESS:PORT."""

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        if url in (MANAGED, MEMORY):
            return url
        if ":" in url.rpartition("@")[0].rpartition("://")[2]:
            raise ValueError(
                f"keep the password out of the URL. Put it in {PASSWORD_VARIABLE}, or name a `password_file`."
            )
        parts = urlsplit(url)
        if parts.scheme not in _DEFAULT_PORTS or not parts.hostname or parts.path.strip("/") or parts.port == 0:
            hint = suggest(url, [MANAGED, MEMORY, "mqtt://HOST:PORT", "mqtts://USER@HOST:PORT"])
            raise ValueError(f"'{url}' is not a broker. {hint}")
        return url

    @model_validator(mode="after")
    def _listens_only_if_managed(self) -> Self:
        if self.listen is not None:
            address, _, port = self.listen.rpartition(":")
            if self.url != MANAGED or not (address and port.isdecimal()) or len(self.listen.split()) > 1:
                raise ValueError("`listen` takes ADDRESS:PORT, and goes with `url: managed`.")
        return self

    @property
    def is_external(self) -> bool:
        """Whether it runs without hil, at its URL."""
        return self.url not in (MANAGED, MEMORY)

    @property
    def is_shared(self) -> bool:
        """Whether programs that are no part of the run can use it."""
        return self.is_external or self.listen is not None

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def port(self) -> int:
        return urlsplit(self.url).port or _DEFAULT_PORTS[urlsplit(self.url).scheme]

    @property
    def address(self) -> str:
        """The host and the port, with one name for this machine."""
        host = "localhost" if self.host in ("127.0.0.1", "::1") else self.host
        return f"{host}:{self.port}"

    @property
    def username(self) -> str | None:
        return unquote(urlsplit(self.url).username or "") or None

    def password(self) -> str | None:
        """From the place that the bench names or else, if it names none, from the standard variables."""
        if self.password_env:
            if self.password_env not in os.environ:
                raise InputError(f"the password for {self.url} is missing: set the variable {self.password_env}.")
            return os.environ[self.password_env]
        if not (file := self.password_file or os.environ.get(PASSWORD_FILE_VARIABLE)):
            return os.environ.get(PASSWORD_VARIABLE)
        try:
            return Path(file).read_text("utf-8-sig").strip("\r\n")
        except (OSError, UnicodeError) as error:
            raise InputError(f"cannot read the password for {self.url} from {file}: {type(error).__name__}.") from None

    def url_with_login(self) -> str:
        """For one of the user's programs. It has the port too, so that the program needs no default."""
        parts = urlsplit(self.url)
        user, _, address = parts.netloc.rpartition("@")
        password = self.password() if user else None
        login = f"{user}:{quote(password, safe='')}@" if password else user and f"{user}@"
        return f"{parts.scheme}://{login}{address}{'' if parts.port else f':{self.port}'}"

    def tls(self) -> ssl.SSLContext | None:
        if not self.url.startswith("mqtts:"):
            return None
        ca_file = None if self.ca_text else self.ca_file or os.environ.get(CA_VARIABLE)
        try:
            return ssl.create_default_context(cafile=ca_file, cadata=self.ca_text)
        except OSError as error:
            source = ca_file or "in `ca_text`"
            cause = "it holds no certificate in PEM format" if isinstance(error, ssl.SSLError) else error.strerror
            raise InputError(f"cannot load the certificate authority {source} for {self.url}: {cause}.") from None

    def unreachable(self, error: BaseException) -> InputError:
        """Why a connection failed, with the remedy."""
        if isinstance(error, ssl.SSLCertVerificationError):
            remedy = (
                f"Name its authority with `ca_file` or {CA_VARIABLE}, and use a host name that it covers. "
                "A managed broker's authority is ~/.local/state/hil/broker/ca.crt on its machine."
            )
            return InputError(f"the certificate of {self.url} is not trusted ({error.verify_message}). {remedy}")
        remedy = "Start Mosquitto there, correct the address (mqtts:// for TLS), or use `managed` to have one started."
        return InputError(f"cannot reach the broker at {self.url}: {_why_unreachable(error)}. {remedy}")

    def refused(self, reason: str) -> InputError:
        """`reason` holds the standard's name for the code in a CONNACK, in the spelling of either client library."""
        if re.search("password|not authori|authentication", reason, re.IGNORECASE):
            remedy = f"Give the user in the URL (mqtt://USER@HOST) and the password in {PASSWORD_VARIABLE}."
            return InputError(f"the broker at {self.url} refused the login ({reason}). {remedy}")
        if re.search("busy|unavailable|exceeded", reason, re.IGNORECASE):
            remedy = "Try again later, or raise its limit on connections."
            return InputError(f"the broker at {self.url} takes no more clients just now ({reason}). {remedy}")
        return InputError(f"the broker at {self.url} refused the connection ({reason}). Its log should say why.")


def _why_unreachable(error: BaseException) -> str:
    if isinstance(error, ssl.SSLError):
        return "the TLS handshake failed, as it does on a port without TLS"
    if isinstance(error, OSError) and error.errno:
        # Only the look-up of a name gives a negative number.
        return "no machine of that name was found" if error.errno < 0 else os.strerror(error.errno)
    return str(error) or "no answer"
