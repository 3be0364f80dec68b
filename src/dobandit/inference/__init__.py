"""What rows say about arms."""
