# A well-mixed epidemic with R0 = 2, which in theory reaches 80% of the people.
duration: 60s
world: {bounds: [[0, 0], [10, 10]]}
agents:
  - {id: town, kind: sir, count: 1000, period: 500ms, infection: 1, recovery: 0.5, infected: 10}
checks:
  - eventually: {measure: {of: recovered, at_least: 720}}
  - measure: {of: recovered, at_most: 880}
  - measure: {of: infected, at_most: 250}
