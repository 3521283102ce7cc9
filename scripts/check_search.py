#!/usr/bin/env python3
"""Measures the tuner's search."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from bench.studies.search import main

if __name__ == "__main__":
    main()
