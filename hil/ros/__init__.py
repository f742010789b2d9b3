"""ROS messages and bags, without a ROS installation. Importing these modules needs no extra, and using them does."""
