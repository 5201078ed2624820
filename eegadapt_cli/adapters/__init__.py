"""Matrices that map one cap's channels to a model's."""
