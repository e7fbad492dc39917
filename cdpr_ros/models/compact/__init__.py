"""Our one-pass model, with its bundled weights."""
