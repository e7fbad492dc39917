"""Reading, processing and writing ROS 2 bags without ROS."""
