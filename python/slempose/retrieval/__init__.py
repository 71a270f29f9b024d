"""Finding pictures by example: descriptors, exemplar machines, their rivals, and the index."""
