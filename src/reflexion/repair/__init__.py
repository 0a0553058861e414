"""Fixing a repository whose check fails. The work is done in a copy."""
