# A door run by ESPHome. Manual: docs/drivers/esphome-cover.md. Topics: mappings/esphome.yaml
#
# Before:  add the `mqtt:` component to the node's configuration.
# Safety:  if the host dies, the door finishes its movement and stays there.
devices:
  entrance:
    driver: esphome-cover
    prefix: lab-door    # the node's topic prefix
    cover: slider       # the cover's name in lower case, with _ for spaces
