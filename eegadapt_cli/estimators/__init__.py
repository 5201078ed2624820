"""scikit-learn estimators on MNE `Epochs` or arrays. None needs a workspace or writes a file."""
