name: hall
seed: 3
duration: 3s
world:
  bounds: [[0, 0], [12, 6]]
  walls: [[[3, 0], [3, 2]], {between: [[3, 4], [3, 6]], height: 2.5}]
  places: {desk: [5, 3]}
  zones: {porch: [[0, 2], [3, 4]]}
agents:
  - id: rover
    kind: robot
    at: [1.5, 3]
    goal: desk
    max_speed: 0.4
    period: 50ms
    footprint: [[0.3, 0.2], [-0.3, 0.2], [-0.3, -0.2], [0.3, -0.2]]
    dynamics: {delay: 80ms, speed: {lag: 0.3, gain: 0.96}, turn: {lag: 0.2, gain: 0.9}}
    perceives: [door, agent]    # So its commands stay the same if a later release moves people differently.
    sensors: [{type: lidar, beams: 8, period: 1s}]
  - {id: entrance, kind: door, between: [[3, 2], [3, 4]]}
  - {id: visitors, kind: pedestrian, count: 2, area: [[9, 1], [11, 2]], exit: [[9, 5], [11, 6]], speed: 0.3, speed_spread: 0.05}
  - {id: guide, kind: agent, at: [6, 5], mind: release_minds:Guide, params: {pace: 0.05}, period: 500ms}
latency:
  - {between: [rover, visitors], delay: 12ms}
faults:
  - loss: {sender: visitors, probability: 0.1, at: 1s, lasts: 1s}
checks:
  - clearance: {agent: rover, at_least: 0.05}
  - no_collision: {agent: rover}
  - protective_field: {agent: rover}
  - speed: {agent: rover, region: porch, at_most: 1}
  - opens: {agent: entrance, within: 3s}
  - eventually: {decided: {agent: rover, stage: route, details: {state: planned}}}
  - figure: {agent: rover, of: contacts_caused, at_most: 0}
  - measure: {of: steps, at_least: 1}
