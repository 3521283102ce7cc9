#!/usr/bin/env python3
"""Writes operators of random shapes as ONNX files."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from bench.workloads.random_operators import main

if __name__ == "__main__":
    main()
