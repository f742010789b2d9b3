"""The serial ports of this machine: finding one by its USB id, and saying why one cannot be opened or was lost."""

import contextlib
import errno
import os
import re
import termios
from pathlib import Path

from serial import SerialTimeoutException
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from hil.core.errors import DeviceAbsent, InputError

_USB_ID = re.compile(r"usb:([0-9a-fA-F]{4}):([0-9a-fA-F]{4})(?::(.+))?")


def present_ports() -> list[ListPortInfo]:
    return sorted(list_ports.comports())


def describe_port(port: ListPortInfo) -> str:
    """The port's path and, for a USB adapter, the id by which a bench can name it."""
    if port.vid is None:
        return port.device
    serial_number = f":{port.serial_number}" if port.serial_number else ""
    return f"{port.device} (usb:{port.vid:04x}:{port.pid:04x}{serial_number})"


def locate_port(port: str) -> str:
    """The path that `usb:VID:PID[:SERIAL]` stands for at this moment. A path or a URL is returned unchanged."""
    if not port.startswith("usb:"):
        return port
    if (wanted := _USB_ID.fullmatch(port)) is None:
        form = "usb:VID:PID or usb:VID:PID:SERIAL, as in usb:0403:6001"
        raise InputError(f"'{port}' is not a USB id. Write {form}; `hil doctor` lists those that are plugged in.")
    model = (int(wanted[1], 16), int(wanted[2], 16))
    matches = [
        found
        for found in present_ports()
        if (found.vid, found.pid) == model and wanted[3] in (None, found.serial_number)
    ]
    if not matches:
        raise port_error(port, FileNotFoundError(errno.ENOENT, port))
    if len(matches) > 1:
        remedy = "Add the serial number or, if they have none that differs, give a path under /dev/serial/by-path."
        raise InputError(f"{port} fits {' and '.join(map(describe_port, matches))}. {remedy}")
    return matches[0].device


def port_error(port: str, error: Exception) -> InputError:
    """Why a port could not be opened, with the remedy."""
    code = getattr(error, "errno", None)
    if code == errno.ENOENT:
        present = ", ".join(map(describe_port, present_ports())) or "none"
        remedy = "Plug the device in, correct `port`, or use --fake."
        return DeviceAbsent(f"the port {port} does not exist (ports here: {present}). {remedy}")
    if code in (errno.EACCES, errno.EPERM):
        return InputError(f"you may not open the port {port}. Join its group ({_group(port)}), and log in again.")
    if code in (errno.EBUSY, errno.EAGAIN):
        return InputError(f"the port {port} is busy. Close the program that holds it; `fuser {port}` names that.")
    if isinstance(cause := error.__context__, OSError) and "://" in port:
        remedy = "Start the serial server there, or correct the address."
        return DeviceAbsent(f"cannot reach the port {port}: {cause.strerror or cause}. {remedy}")
    if code == errno.EISDIR or (isinstance(cause, termios.error) and cause.args[0] == errno.ENOTTY):
        return InputError(f"{port} is not a serial port. Correct `port`; `hil doctor` lists the ports here.")
    return InputError(f"cannot open the port {port}: {os.strerror(code) if code else error}. Check `port` and `baud`.")


def describe_loss(port: str, error: Exception) -> str:
    """Why a port that was open has failed."""
    if isinstance(error, SerialTimeoutException):
        return "it takes no more bytes"
    if "://" in port:
        return "the connection to the serial server was lost"
    if getattr(error, "errno", None) in (None, errno.EIO, errno.ENXIO, errno.ENODEV):
        return "the device is unplugged or switched off, or another program reads its port"
    return f"the port has failed ({getattr(error, 'strerror', error)})"


def _group(path: str) -> str:
    with contextlib.suppress(OSError, KeyError):
        return Path(path).group()
    return "usually dialout"
