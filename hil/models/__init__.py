"""The built-in kinds of agent. They use the same interface as users' models, and are imported only when named."""

KINDS = {
    "agent": "hil.models.plain:PlainAgents",
    "door": "hil.models.door:Doors",
    "lift": "hil.models.lift:Lifts",
    "observer": "hil.models.observer:Observers",
    "participant": "hil.models.participant.body:Participants",
    "pedestrian": "hil.models.pedestrian:Pedestrians",
    "playback": "hil.models.playback:Playback",
    "robot": "hil.models.robot:Robots",
    "sensor": "hil.models.sensors.fixed:Sensors",
    "service": "hil.models.plain:Services",
    "boid": "hil.models.classic.boids:Boids",
    "particle": "hil.models.classic.particles:Particles",
}
