"""Measures Hone from outside, through the `hone` command. See docs/internals/development.md."""

import os

# These libraries read their settings as they are imported.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
