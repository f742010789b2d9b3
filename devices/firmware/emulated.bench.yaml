# The lobby's robot and door, as the reference sketches under simavr. Manual: docs/emulation.md
#   make -C devices/firmware
#   hil run scenarios/lobby.yaml --bench devices/firmware/emulated.bench.yaml --fake
devices:
  rover:
    driver: hil-base
    port: /dev/ttyUSB0
    wheel_radius: 0.033
    track: 0.30
    ticks_per_rev: 1920
    firmware:
      elf: ../../build/firmware/hil_base.elf
      # The motors are unlike each other, and weaker than the sketch assumes. So only a closed loop drives straight.
      left: {pwm: D9, direction: D8, encoder: [D2, D3], top_speed: 7600}
      right: {pwm: D10, direction: D12, encoder: [D4, D5], top_speed: 6600}

  entrance:
    driver: hil-door
    port: /dev/ttyUSB1
    firmware:
      elf: ../../build/firmware/hil_door.elf
      door: {pwm: D9, direction: D8, closed_switch: D2, open_switch: D3, safety_edge: D4}
