"""An index's files: reading one commit of them, and making the next."""
