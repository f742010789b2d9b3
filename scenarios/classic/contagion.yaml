# An illness spreads from one corner of a hall, between people who come near each other.
duration: 40s
world: {bounds: [[0, 0], [20, 20]]}
agents:
  - {id: carriers, kind: sir_walker, count: 3, area: [[0, 0], [3, 3]], period: 200ms, infection: 1, recovery: 0.1, infected: 3}
  - {id: people, kind: sir_walker, count: 150, area: [[0, 0], [20, 20]], period: 200ms, infection: 1, recovery: 0.1, infected: 0}
checks:
  - eventually: {measure: {of: recovered, at_least: 75}}
  - measure: {of: infected, at_most: 120}
