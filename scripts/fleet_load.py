#!/usr/bin/env python3
"""Loads a tracker with simulated runners."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from tests.stress.fleet_load import main

if __name__ == "__main__":
    main()
