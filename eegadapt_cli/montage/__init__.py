"""Channel labels to electrodes with positions."""
