"""Parcel delivery, buses and a hand-over. These are minds like a user's own, and know each other only by messages."""

from hil.models.services.buses import OnDemandBus, TimetabledBus
from hil.models.services.delivery import Courier, Customer, Dispatcher
from hil.models.services.handover import Greeter, Guest
from hil.models.services.ride_app import RideApp
from hil.models.services.rider import Rider

__all__ = ["Courier", "Customer", "Dispatcher", "Greeter", "Guest", "OnDemandBus", "RideApp", "Rider", "TimetabledBus"]
