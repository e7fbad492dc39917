"""Small building blocks that every other folder uses: the camera model, errors, settings and resizing."""
