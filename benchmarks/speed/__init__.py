"""Times eegadapt beside what users would run otherwise. `docs/performance.md` has the method."""
