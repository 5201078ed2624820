"""Recordings to cached windows."""
