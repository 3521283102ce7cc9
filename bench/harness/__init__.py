"""What every study needs: running `hone`, comparing outputs, timing, and writing tables."""
