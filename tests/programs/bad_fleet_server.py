"""The example's fleet server with a fault: python bad_fleet_server.py FAULT HOST PORT"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "scenarios" / "back_ends"))

from fleet_server import Fleet, serve


class KeepsTheParcel(Fleet):
    def command(self, vehicle, ticket):
        super().command(vehicle, ticket | {"to": ticket["from"]})


class ClosesAtOnce(Fleet):
    def open_ticket(self, ticket):
        self.publish("acme/tickets/progress", {"ref": ticket["ref"], "phase": "CLOSED"})


serve(sys.argv[2], sys.argv[3], globals()[sys.argv[1]])
