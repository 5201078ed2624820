"""The models: what input each wants, its checkpoint, encoder and head."""
