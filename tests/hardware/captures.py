"""Feeds recorded bytes to a serial driver as `hil probe --file` does: nothing answers its requests."""

from hil.hardware.driver import Packet
from hil.hardware.drivers import find_driver
from tests.hardware.bench import settings_of


def opened(name, **keys):
    driver = find_driver(name)(settings_of(name, port="unused", **keys))
    driver.opened(0)
    return driver


def feed(driver, *pieces, now=0):
    """The readings in pieces of bytes, or of hexadecimal text."""
    packets = [Packet(bytes.fromhex(piece) if isinstance(piece, str) else piece) for piece in pieces]
    return [reading for packet in packets for reading in driver.received(packet, now)]


def create2_frame(left, right, mode=2, contacts=0):
    frame = bytes([19, 10, 7, contacts, 35, mode, 43, *divmod(left % 65536, 256), 44, *divmod(right % 65536, 256)])
    return frame + bytes([-sum(frame) % 256])


def sentence(body):
    checksum = 0
    for byte in body.encode("latin-1"):
        checksum ^= byte
    return f"${body}*{checksum:02X}\r\n".encode("latin-1")


def revolution(metres, step=10):
    """The samples of an RPLIDAR in a round room."""
    return b"".join(
        bytes([0x3E if degrees else 0x3D]) + (degrees * 128 + 1 | round(metres * 4000) << 16).to_bytes(4, "little")
        for degrees in range(0, 360, step)
    )
