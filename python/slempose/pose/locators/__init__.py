"""Finding the subjects in a picture."""
