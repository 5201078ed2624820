"""The report: its content as a document, its figures, and one writer per file format."""
