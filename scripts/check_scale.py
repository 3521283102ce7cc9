#!/usr/bin/env python3
"""Shows how time and memory grow with a model."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from tests.stress.scale import main

if __name__ == "__main__":
    main()
