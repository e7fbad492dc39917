"""Files, bags and messages. Nothing here needs ROS."""
