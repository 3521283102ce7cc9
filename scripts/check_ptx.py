#!/usr/bin/env python3
"""Assembles models' PTX with ptxas, which needs no GPU."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from bench.checks.ptx import main

if __name__ == "__main__":
    sys.exit(main())
