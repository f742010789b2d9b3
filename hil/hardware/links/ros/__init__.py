"""The link to a ROS 2 domain, through Cyclone DDS. Only `dds` and `dds_types` know of that library."""
