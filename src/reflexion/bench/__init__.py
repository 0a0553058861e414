"""Public benchmarks with held-out graders, and measures of a critic and of a judge. The command is their interface."""
