"""Examples: tasks with confirmed answers, of which later tasks are shown the most alike."""
