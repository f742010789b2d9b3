"""Reads an order from its log record."""

from pydantic import TypeAdapter

from hil.core.messages import Message
from hil.core.orders import Order

_ORDER = TypeAdapter(Order)


def decode_order(record: Message) -> Order:
    return _ORDER.validate_json(record.json)
