#!/usr/bin/env python3
"""Quantises an ONNX file to 8 bits."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from bench.workloads.quantize import main

if __name__ == "__main__":
    main()
