"""A model: adapter, scaling, encoder and head, in memory and as one file."""
