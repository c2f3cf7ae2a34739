"""Sources from their delays alone: for microphones far apart, or with no positions."""
