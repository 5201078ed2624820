"""The command line: one thin module per command, and all Typer and Rich code."""
