"""The workspace on disk: dataset records, the zarr cache and run records."""
