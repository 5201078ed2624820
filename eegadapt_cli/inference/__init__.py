"""Trained runs applied to other recordings, or exported."""
