"""Random scenes: objects, their surroundings, lighting and camera poses."""
