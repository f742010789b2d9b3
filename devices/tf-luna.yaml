# A Benewake TF-Luna, TFmini-S or TFmini Plus. Manual: docs/drivers/tf-luna.md
#
# Line:    115200 baud, 8N1.
# Gives:   one distance, 100 times a second. A TF-Luna reaches 8 m on white and 2.5 m on black.
devices:
  rover:
    driver: tf-luna
    port: /dev/ttyUSB0
    model: tf-luna    # or tfmini
    unit: cm          # mm if the sensor has been set to that; its frames look the same
    min_range: 0.2    # a TF-Luna is unreliable any nearer
