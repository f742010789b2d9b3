# A simulated robot that takes its orders from a real fleet manager. See docs/drivers/vda5050.md.
broker: mqtt://127.0.0.1:1883

devices:
  rover:
    driver: vda5050-vehicle
    manufacturer: lab         # as the fleet manager knows it
    serial_number: sim1
    version: 2.0              # or 2.1
    map_id: map               # Nodes on any other map are refused.
    actions: {pick: 3s, drop: 3s}
    factsheet:                # Sent as it stands, on request. These figures are those of the default robot.
      typeSpecification:
        seriesName: simulated
        agvKinematic: DIFF
        agvClass: CARRIER
        maxLoadMass: 0
        localizationTypes: [NATURAL]
        navigationTypes: [AUTONOMOUS]
      physicalParameters:
        {speedMin: 0, speedMax: 0.5, accelerationMax: 1, decelerationMax: 1, heightMax: 0.6, width: 0.5, length: 0.5}
      protocolLimits:
        maxStringLens: {}
        maxArrayLens: {order.nodes: 1000}
        timing: {minOrderInterval: 0.1, minStateInterval: 0.1}
      protocolFeatures:
        optionalParameters:
          - {parameter: order.nodes.nodePosition, support: REQUIRED}
        agvActions:
          - {actionType: pick, actionScopes: [NODE]}
          - {actionType: drop, actionScopes: [NODE]}
      agvGeometry: {}
      loadSpecification: {}
