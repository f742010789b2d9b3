# Buyers who value a share at 14 meet sellers who value it at 6 and trade three times as much. The curves cross at 8.
duration: 60s
world: {bounds: [[0, 0], [10, 10]]}
agents:
  - {id: bourse, kind: exchange, price: 20, adjustment: 0.005}
  - {id: buyers, kind: trader, count: 10, exchange: bourse, period: 500ms, value: 14, money: 5000}
  - {id: sellers, kind: trader, count: 10, exchange: bourse, period: 500ms, value: 6, slope: 3, shares: 500}
  - {id: chasers, kind: trader, count: 5, exchange: bourse, period: 500ms, strategy: trend, slope: 5}
  - {id: gamblers, kind: trader, count: 5, exchange: bourse, period: 500ms, strategy: noise}
checks:
  - eventually: {measure: {of: price, at_most: 8.1}, within: 30s}
  - measure: {of: price, at_least: 7.8}
  - measure: {of: shares, at_least: 6999.999, at_most: 7000.001}
  - measure: {of: money, at_least: 69999.999, at_most: 70000.001}
