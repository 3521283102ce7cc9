#!/usr/bin/env python3
"""Plots speed against tuning time."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from bench.studies.tuning_curve import main

if __name__ == "__main__":
    main()
