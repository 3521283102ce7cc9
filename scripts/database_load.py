#!/usr/bin/env python3
"""Times a database of a million records."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from tests.stress.database_load import main

if __name__ == "__main__":
    sys.exit(main())
