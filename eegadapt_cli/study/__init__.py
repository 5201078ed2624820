"""Studies to tasks, run by local workers or Slurm."""
