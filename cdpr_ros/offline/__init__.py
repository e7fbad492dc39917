"""Bags, processed and inspected without ROS."""
