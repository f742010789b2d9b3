"""The public minds for parcel delivery, buses and a hand-over, as a scenario names them: `hil.services:Courier`."""

from hil.models.services.buses import OnDemandBus, TimetabledBus
from hil.models.services.delivery import Courier, Customer, Dispatcher
from hil.models.services.handover import Greeter, Guest
from hil.models.services.ride_app import RideApp
from hil.models.services.rider import Rider

__all__ = ["Courier", "Customer", "Dispatcher", "Greeter", "Guest", "OnDemandBus", "RideApp", "Rider", "TimetabledBus"]
