# A Qorvo (Decawave) DWM1001 ultra-wideband module with the stock PANS firmware. Manual: docs/drivers/dwm1001.md
#
# Line:    115200 baud, 8N1, text without checksums or time stamps.
# Gives:   a position in the frame of the anchors, and no heading.
# Before:  set up the network and the anchors' positions with the maker's tools. Type `aurs 1 1` in the tag's shell:
#          from the factory it reports only every 10 s at rest.
devices:
  rover:
    driver: dwm1001
    port: /dev/ttyACM0
    # If the port leads to a listener, name the tag that the agent carries. The quotes matter.
    # tag: "0E15"
    stale_after: 1s    # longer than the tag's update interval, at rest too
