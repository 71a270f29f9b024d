"""What training any pose method needs."""
