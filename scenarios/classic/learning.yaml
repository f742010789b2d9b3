# Three minds that get better by trial: in a corridor, at a setting, and at a game of hawks and doves.
duration: 45s
world: {bounds: [[0, 0], [10, 4]]}
agents:
  - {id: rat, kind: agent, at: [1, 2], mind: learners:Rat}
  - {id: breeder, kind: service, mind: learners:Breeder}
  - {id: birds, kind: service, mind: learners:HawksAndDoves, params: {prize: 2, injury: 5}}
checks:
  - eventually: {measure: {of: meals, at_least: 25}}
  - eventually: {measure: {of: error, at_most: 0.02}}
  - eventually: {measure: {of: hawks, at_least: 0.399}}
  - measure: {of: hawks, at_most: 0.401}
