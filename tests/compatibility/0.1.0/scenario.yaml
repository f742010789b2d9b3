name: release 0.1.0
seed: 3
duration: 3s
world:
  bounds: [[0, 0], [8, 6]]
  walls: [[[3, 0], [3, 2]], {between: [[3, 4], [3, 6]], height: 2.5}]
  places: {desk: [7, 3]}
  zones: {porch: [[0, 2], [3, 4]]}
agents:
  - id: rover
    kind: robot
    at: [1.5, 3]
    goal: desk
    max_speed: 0.4
    period: 50ms
    sensors: [{type: lidar, beams: 8, period: 1s}]
  - {id: entrance, kind: door, between: [[3, 2], [3, 4]]}
  - {id: visitors, kind: pedestrian, count: 2, area: [[5, 1], [7, 5]], goal: random}
  - {id: guide, kind: agent, at: [1, 5], mind: release_minds:Guide, params: {pace: 0.2}, period: 500ms}
latency:
  - {between: [rover, visitors], delay: 12ms}
faults:
  - loss: {sender: visitors, probability: 0.1, at: 1s, lasts: 1s}
checks:
  - clearance: {agent: rover, at_least: 0.05}
  - speed: {agent: rover, region: porch, at_most: 1}
  - eventually: {state: {agent: entrance, is: open}, within: 3s}
  - measure: {of: steps, at_least: 1}
