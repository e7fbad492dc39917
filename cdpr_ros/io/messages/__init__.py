"""ROS messages to frames, and estimates to messages. The node and `cdpr bag` share this code."""
