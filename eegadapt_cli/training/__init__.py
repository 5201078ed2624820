"""One training loop, its regimes, and the probe on cached features."""
