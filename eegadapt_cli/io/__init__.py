"""Files, manifests, BIDS datasets and MNE objects, opened as recordings."""
