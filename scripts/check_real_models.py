#!/usr/bin/env python3
"""Checks Hone against ONNX Runtime on published models."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from bench.checks.published import main

if __name__ == "__main__":
    sys.exit(main())
