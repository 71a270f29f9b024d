"""Where files enter and leave: images, text tables, vectors and stored models."""
