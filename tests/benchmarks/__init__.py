"""Benchmarks, run by hand as `python -m tests.benchmarks.NAME`. docs/benchmarks.md has them."""
