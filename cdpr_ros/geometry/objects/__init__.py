"""From a model's maps to separate objects, each with a closed shape."""
