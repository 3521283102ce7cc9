#!/usr/bin/env python3
"""Measures models' share of the FMA peak."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from bench.studies.share_of_peak import main

if __name__ == "__main__":
    main()
