"""Examples: tasks with confirmed answers. A later task is shown those that are most similar to it."""
