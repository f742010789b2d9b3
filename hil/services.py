"""The public minds for parcel delivery, buses and a hand-over, as a scenario names them: `hil.services:Courier`."""

from hil.models.services.bus_service import BusService
from hil.models.services.buses import OnDemandBus, TimetabledBus
from hil.models.services.delivery import Courier, Customer, Dispatcher
from hil.models.services.fleet import FleetDispatcher
from hil.models.services.handover import Greeter, Guest
from hil.models.services.handover_service import HandoverService
from hil.models.services.ride_app import RideApp
from hil.models.services.rider import Rider

__all__ = [
    "BusService",
    "Courier",
    "Customer",
    "Dispatcher",
    "FleetDispatcher",
    "Greeter",
    "Guest",
    "HandoverService",
    "OnDemandBus",
    "RideApp",
    "Rider",
    "TimetabledBus",
]
