"""The built-in kinds of agent. They use the same interface as users' models, and are imported only when named."""

KINDS = {
    "agent": "hil.models.plain:PlainAgents",
    "door": "hil.models.door:Doors",
    "pedestrian": "hil.models.pedestrian:Pedestrians",
    "robot": "hil.models.robot:Robots",
    "sensor": "hil.models.sensor:Sensors",
    "service": "hil.models.plain:Services",
}
