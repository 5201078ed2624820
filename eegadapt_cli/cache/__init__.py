"""Arrays on disk under the hash of what they depend on."""
