"""Public benchmarks with hidden graders, and measures of a critic and of a judge. Their interface is the command."""
