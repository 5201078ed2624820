"""Recordings to windows: quality, windowing and the filter."""
