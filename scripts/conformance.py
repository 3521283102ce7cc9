#!/usr/bin/env python3
"""Runs ONNX's node tests."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from bench.checks.conformance import main

if __name__ == "__main__":
    sys.exit(main())
