"""Reads orders from their log records."""

from pydantic import TypeAdapter

from hil.core.messages import Message
from hil.core.orders import Order
from hil.record.reader import Recording
from hil.wire.topics import Log

_ORDER = TypeAdapter(Order)


def decode_order(record: Message) -> Order:
    return _ORDER.validate_json(record.json)


def recorded_orders(recording: Recording) -> tuple[Order, ...]:
    records = (item for item in recording.items(Log.ORDER) if isinstance(item, Message))
    return tuple(sorted(map(decode_order, records), key=lambda order: order.number))
