"""Scene rendering, data sets and training. Needs the `train` extra."""
