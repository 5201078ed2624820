"""Finding the stretches of signal that recordings share, whatever was done to them since."""
