# An Open-RMF building, from which `hil map --save` makes map.json.
coordinate_system: cartesian_meters
levels:
  L1:
    elevation: 0
    vertices: [[0, 0, 0, ""], [0, 6, 0, ""], [10, 6, 0, ""], [10, 0, 0, ""], [7, 3, 0, post], [2, 2, 0, desk]]
    floors: [{vertices: [0, 1, 2, 3]}]
  L2:
    elevation: 3
    vertices:
      - [0, 0, 0, ""]
      - [0, 6, 0, ""]
      - [10, 6, 0, ""]
      - [10, 0, 0, ""]
      - [7, 0, 0, ""]
      - [7, 2.2, 0, ""]
      - [7, 3.8, 0, ""]
      - [7, 6, 0, ""]
      - [5.5, 3, 0, office]
    floors: [{vertices: [0, 1, 2, 3]}]
    walls: [[4, 5, {}], [6, 7, {}]]
    doors: [[5, 6, {name: [1, office-door]}]]
lifts:
  lift: {x: 11.3, y: 3, width: 2, depth: 2, doors: {d: {x: -1, y: 0, width: 1.4}}, level_doors: {L1: [d], L2: [d]}}
