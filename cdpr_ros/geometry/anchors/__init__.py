"""Ways to turn relative depth into metres."""
