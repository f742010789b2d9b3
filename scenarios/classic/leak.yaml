# Gas leaks into a hall, spreads and decays. A robot that can only smell it finds the leak.
duration: 25s
world: {bounds: [[0, 0], [12, 8]]}
agents:
  - {id: gas, kind: field, count: 2, size: [24, 16], diffusion: 0.5, decay: 0.05, publish_every: 500ms}
  - {id: pipe, kind: service, at: [9.25, 5.25], mind: sniffing:Leak}
  - {id: sniffer, kind: robot, at: [2, 2], period: 200ms, mind: sniffing:Sniffer}
checks:
  - reaches: {agent: sniffer, point: [9.25, 5.25], tolerance: 0.6}
  - measure: {of: gas, at_most: 20}
