"""Models to measure, and their inputs."""
