"""Measurements of speed. With `--write`, each rewrites its table in docs/performance.md."""
