"""The bodies of the messages that both drivers send and the simulated vehicle reads. Unknown keys are ignored."""

import itertools
from typing import Annotated, Literal, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, JsonValue, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from hil.core.settings import FARTHEST

MOST_NODES = 1000
ENDED_STATUSES = frozenset({"FINISHED", "FAILED"})  # of an action

Id = Annotated[str, Field(max_length=500)]
Count = Annotated[int, Field(ge=0, lt=2**32)]
Metres = Annotated[float, Field(ge=-FARTHEST, le=FARTHEST)]


class Body(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, strict=True, allow_inf_nan=False, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, body: object) -> object:
        return {key: value for key, value in body.items() if value is not None} if isinstance(body, dict) else body


def describe_first_error(error: ValidationError) -> str:
    first = error.errors()[0]
    path = ".".join(map(str, first["loc"]))
    text = first["msg"].removeprefix("Value error, ")
    return f"{path}: {text}" if path else text


class Action(Body):
    action_type: Id = Field(validation_alias=AliasChoices("actionType", "actionName"))
    action_id: Id
    blocking_type: Literal["NONE", "SOFT", "HARD"]
    action_parameters: JsonValue = None


class InstantActions(Body):
    actions: list[Action] = Field(validation_alias=AliasChoices("actions", "instantActions"), max_length=100)


class NodePosition(Body):
    x: Metres
    y: Metres
    map_id: Id
    theta: float | None = None
    deviation: float | None = Field(
        default=None,
        ge=0,
        validation_alias=AliasChoices("allowedDeviationXY", "allowedDeviationXy"),
        serialization_alias="allowedDeviationXY",
    )
    theta_deviation: float | None = Field(
        default=None, validation_alias="allowedDeviationTheta", serialization_alias="allowedDeviationTheta"
    )

    @property
    def point(self) -> tuple[float, float]:
        return self.x, self.y


class NodeState(Body):
    node_id: Id
    sequence_id: Count
    released: bool


class Node(NodeState):
    node_position: NodePosition | None = None
    actions: list[Action] = Field(default_factory=list)


class EdgeState(Body):
    edge_id: Id
    sequence_id: Count
    released: bool


class Edge(EdgeState):
    start_node_id: Id
    end_node_id: Id
    max_speed: float | None = None
    actions: list[Action] = Field(default_factory=list)


class OrderName(Body):
    order_id: Id
    order_update_id: Count


class Order(OrderName):
    nodes: list[Node] = Field(min_length=1, max_length=MOST_NODES)
    edges: list[Edge] = Field(default_factory=list)

    @model_validator(mode="after")
    def _is_a_chain(self) -> Self:
        if len(self.edges) != len(self.nodes) - 1:
            raise ValueError("there must be one edge fewer than there are nodes")
        if not self.nodes[0].released or self.nodes[0].sequence_id % 2:
            raise ValueError("the first node must be released, and have an even sequenceId")
        for edge, (start, end) in zip(self.edges, itertools.pairwise(self.nodes), strict=True):
            if (edge.start_node_id, edge.end_node_id) != (start.node_id, end.node_id):
                raise ValueError(f"edge {edge.sequence_id} does not join the nodes on either side of it")
            if edge.sequence_id != start.sequence_id + 1 or end.sequence_id != edge.sequence_id + 1:
                raise ValueError(f"the sequenceIds around edge {edge.sequence_id} do not count up by one")
            if edge.released != end.released or (edge.released and not start.released):
                raise ValueError(f"edge {edge.sequence_id} must be released if, and only if, both its nodes are")
        return self


class ActionState(Body):
    action_id: Id
    action_type: Id | None = None
    action_status: Id


class Reference(Body):
    reference_key: str
    reference_value: str


class Error(Body):
    error_type: Id
    error_level: Id
    error_description: str = ""
    error_references: list[Reference] = Field(default_factory=list)


class Position(Body):
    x: Metres
    y: Metres
    theta: float
    map_id: Id
    position_initialized: bool


class Velocity(Body):
    """In the vehicle's own coordinate frame."""

    vx: float | None = None
    vy: float | None = None
    omega: float | None = None


class Visualization(Body):
    agv_position: Position | None = None
    velocity: Velocity | None = None


class Battery(Body):
    battery_charge: float
    charging: bool


class Safety(Body):
    e_stop: Id
    field_violation: bool


class State(OrderName, Visualization):
    last_node_id: Id
    last_node_sequence_id: Count
    node_states: list[NodeState]
    edge_states: list[EdgeState]
    action_states: list[ActionState]
    errors: list[Error]
    driving: bool
    paused: bool | None = None
    operating_mode: Id
    battery_state: Battery
    safety_state: Safety


class Connection(Body):
    connection_state: Literal["ONLINE", "OFFLINE", "CONNECTIONBROKEN"]
