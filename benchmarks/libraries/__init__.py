"""Our own code beside the library that could replace it."""
