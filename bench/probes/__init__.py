"""What runs in the fresh processes. Start times and memory include these, so they import little."""
