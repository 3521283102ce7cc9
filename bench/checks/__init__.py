"""Checks of correctness that need files, tools or a device that the tests do not have."""
