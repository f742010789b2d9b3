"""The names under which recordings store hil's own classes, so that a class can be moved or renamed.

A stored name never changes. When a class moves, change its path here. The user's classes are stored as `module:Class`.
"""

import dataclasses
from collections.abc import Callable

from hil.core.scenario import Entry, Scenario
from hil.models import KINDS
from hil.models.sensors import SENSORS

CLASS_PATHS = {
    **{f"kind.{name}": path for name, path in KINDS.items()},
    **{f"sensor.{name}": path for name, path in SENSORS.items()},
    "model.door_group": "hil.models.door:DoorGroups",
    "model.goal_sender": "hil.models.attached:GoalSender",
    "model.mind": "hil.core.agent:Mind",
    "model.nearby_bodies": "hil.models.attached:NearbyBodies",
    "model.real_controller": "hil.models.attached:RealController",
    "model.real_sensors": "hil.models.sensors.real:RealSensors",
    "model.reporting": "hil.models.robot.reporting:Reporting",
    "model.tracked": "hil.models.attached:Tracked",
    # What a checkpoint can hold.
    "state.population": "hil.core.checkpoint:SavedPopulation",
    "state.members": "hil.core.step:Members",
    "state.knowledge": "hil.core.estimation.perception:Knowledge",
    "state.tracks": "hil.core.estimation.tracks:Tracks",
    "state.filter": "hil.core.estimation.adaptive:FilterState",
    "state.own_pose": "hil.core.estimation.own_pose:OwnPose",
    "state.commanded": "hil.core.estimation.commanded:CommandedTrack",
    "state.commanded.fix": "hil.core.estimation.commanded:Fix",
    "state.commanded.forecasts": "hil.core.estimation.commanded:Forecasts",
    "state.commanded.pose": "hil.core.estimation.commanded:Pose",
    "state.commanded.twin": "hil.core.estimation.commanded:Twin",
    "state.dynamics": "hil.core.dynamics:Dynamics",
    "state.frame": "hil.core.messages:Frame",
    "state.message": "hil.core.messages:Message",
    "state.source": "hil.core.messages:Source",
    "state.mind": "hil.core.agent:Memory",
    "state.mind.empty": "hil.core.agent:Agent.State",
    "state.mind.state_machine": "hil.models.minds:StateMachine.State",
    "state.neighbour": "hil.core.agent:Neighbour",
    "state.door": "hil.models.door:DoorState",
    "state.goal_sender": "hil.models.attached:SentGoal",
    "state.lift": "hil.models.lift:Car",
    "state.lift.call": "hil.models.lift:Call",
    "state.navigation.routes": "hil.models.navigation.routes:Routes",
    "state.navigation.trips": "hil.models.navigation.routes:Trips",
    "state.observer": "hil.models.observer:ObserverState",
    "state.participant": "hil.models.participant.body:Person",
    "state.participant.buttons": "hil.models.participant.buttons:Pressed",
    "state.pedestrian": "hil.models.pedestrian.model:PedestrianState",
    "state.pedestrian.reactions": "hil.models.pedestrian.model:Reactions",
    "state.pedestrian.triggers": "hil.models.pedestrian.triggers:TriggerState",
    "state.pedestrian.itinerary": "hil.models.pedestrian.itinerary:ItineraryState",
    "state.playback": "hil.models.playback:PlaybackState",
    "state.robot": "hil.models.robot.mind:RobotState",
    "state.robot.drivetrain": "hil.core.dynamics:Drivetrain",
    "state.robot.duty": "hil.models.robot.orders:Duty",
    "state.robot.plans": "hil.models.robot.planner:Plans",
    "state.robot.sighting": "hil.models.robot.sensing:Sighting",
    "state.sensor": "hil.models.sensors.base:SensorState",
    "state.sensor.odometry": "hil.models.sensors.odometry:OdometryUnit",
    "state.sensor.position_fix": "hil.models.sensors.position_fix:FixUnit",
    "state.sensor.radio": "hil.models.sensors.radio:RadioUnit",
    "state.sensor.radio.arrival": "hil.models.sensors.radio:Arrival",
    "state.bus": "hil.models.services.buses:BusState",
    "state.bus.booking": "hil.models.services.buses:Booking",
    "state.bus_service": "hil.models.services.bus_service:BusService.State",
    "state.bus_service.trip": "hil.models.services.bus_service:Trip",
    "state.courier": "hil.models.services.delivery:Courier.State",
    "state.customer": "hil.models.services.delivery:Customer.State",
    "state.dispatcher": "hil.models.services.delivery:Dispatcher.State",
    "state.dispatcher.job": "hil.models.services.delivery:Job",
    "state.fleet_dispatcher": "hil.models.services.fleet:FleetDispatcher.State",
    "state.fleet_dispatcher.errand": "hil.models.services.fleet:Errand",
    "state.greeter": "hil.models.services.handover:Greeter.State",
    "state.guest": "hil.models.services.handover:Guest.State",
    "state.handover_service": "hil.models.services.handover_service:HandoverService.State",
    "state.ride_app": "hil.models.services.ride_app:RideApp.State",
    "state.rider": "hil.models.services.rider:Rider.State",
    "state.evacuee": "hil.models.classic.evacuation:EvacueeState",
    "state.exchange": "hil.models.classic.market:Quote",
    "state.grid": "hil.models.classic.tiles:Strip",
    "state.sir": "hil.models.classic.epidemic:Health",
    "state.trader": "hil.models.classic.market:Holdings",
    "state.vehicle": "hil.models.classic.traffic:Drivers",
    "state.answerer": "hil.models.classic.coordinating.requests:Answerer",
    "state.arbiter": "hil.models.classic.coordinating.arbitration:Arbiter",
    "state.asker": "hil.models.classic.coordinating.requests:Asker",
    "state.asker.reply": "hil.models.classic.coordinating.requests:Reply",
    "state.auctioneer": "hil.models.classic.coordinating.auction:Auctioneer",
    "state.auctioneer.call": "hil.models.classic.coordinating.auction:_Call",
    "state.auctioneer.sale": "hil.models.classic.coordinating.auction:Sale",
    "state.belief": "hil.models.classic.deciding:Belief",
    "state.bidder": "hil.models.classic.coordinating.auction:Bidder",
    "state.blackboard": "hil.models.classic.coordinating.agreement:Blackboard",
    "state.blackboard.note": "hil.models.classic.coordinating.agreement:Note",
    "state.claimant": "hil.models.classic.coordinating.arbitration:Claimant",
    "state.consensus": "hil.models.classic.coordinating.agreement:Consensus",
    "state.evolution": "hil.models.classic.adapting:Evolution",
    "state.link.letter": "hil.models.classic.coordinating.link:Letter",
    "state.poll": "hil.models.classic.coordinating.agreement:Poll",
    "state.q_learner": "hil.models.classic.deciding:QLearner",
    "state.rule": "hil.models.classic.deciding:Rule",
    "state.team": "hil.models.classic.coordinating.team:Team",
    "state.tuner": "hil.models.classic.adapting:Tuner",
    "state.voter": "hil.models.classic.coordinating.agreement:Voter",
}
_STORED_NAMES = {path: name for name, path in CLASS_PATHS.items()}

# Format 1 stored the paths of release 0.1.0. These are the ones that no longer exist.
_FORMAT_1_PATHS = {
    "hil.core.adaptive:Belief": "state.filter",
    "hil.core.perception:Knowledge": "state.knowledge",
    "hil.core.tracks:Tracks": "state.tracks",
    "hil.models.pedestrian:PedestrianState": "state.pedestrian",
    "hil.models.pedestrian.itinerary:Progress": "state.pedestrian.itinerary",
    "hil.models.routes:Routes": "state.navigation.routes",
    "hil.models.routes:Trips": "state.navigation.trips",
    "hil.models.sensors.carried:Unit": "state.sensor",
}
_FORMAT_1_FIELDS = {("hil.core.tracks:Tracks", "beliefs"): "filters"}


def stored_name(path: str) -> str:
    return _STORED_NAMES.get(path, path)


def class_path(stored: str) -> str:
    """The present `module:Class` of a class that a recording of any format names."""
    return CLASS_PATHS.get(_FORMAT_1_PATHS.get(stored, stored), stored)


def field_name(stored_class: str, stored_field: str) -> str:
    return _FORMAT_1_FIELDS.get((stored_class, stored_field), stored_field)


def with_models_renamed(scenario: Scenario, rename: Callable[[str], str]) -> Scenario:
    def renamed(entry: Entry) -> Entry:
        parts = tuple(dataclasses.replace(part, model=rename(part.model)) for part in entry.parts)
        return dataclasses.replace(entry, parts=parts)

    return dataclasses.replace(scenario, entries=tuple(map(renamed, scenario.entries)))
