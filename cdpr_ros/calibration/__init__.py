"""The steps of `cdpr calibrate`, and the checks of `cdpr check`."""
