# For a minute there is something to look at beside the road. Traffic that flowed freely backs up behind it.
duration: 90s
world: {bounds: [[-250, -250], [250, 250]]}
agents:
  - {id: cars, kind: onlooker, count: 40, road: {centre: [0, 0], cells: 200}, distraction: {cell: 50, until: 60s}}
checks:
  - eventually: {measure: {of: flow, at_most: 0.4}, within: 60s}
  - speed: {agent: cars, at_most: 22.6}
