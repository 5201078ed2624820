"""Metrics, statistics, figures and reports."""
