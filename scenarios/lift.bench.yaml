# The lift of lift.yaml is a real one, which speaks Open-RMF's messages as JSON. Try it with --fake.
devices:
  lift:
    driver: mqtt-lift
    profile: ../devices/mappings/open-rmf-lift.yaml
    params: {name: main, states: rmf/lift_states, requests: rmf/lift_requests}
    floors: {ground: L1, first: L2, second: L3}
