"""Benchmarks beside third-party peers and hand-written driver calls. docs/performance.md has the figures."""
