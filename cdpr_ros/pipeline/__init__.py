"""The stages from a `Frame` to an `Estimate`, and the `Estimator` that runs them in order."""
