"""The test harness, which is copied into the sandbox. It loads `solution.py`, runs the tests, and reports each check.

The report is JSON Lines on a file descriptor of its own. Each line starts with a secret, the seal, and the last line
says `done`. So neither the candidate's own output nor an early exit can look like a pass. pytest is imported only for
tests that need it.
"""
