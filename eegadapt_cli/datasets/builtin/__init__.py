"""One loader per built-in dataset, and what they share."""
