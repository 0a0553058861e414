"""Runs inside the sandbox, where it is copied: loads `solution.py`, runs the test files, and reports each check.

The report is sealed JSON Lines on a descriptor of its own, and ends in `done`, so that nothing the candidate writes,
and no early exit, looks like a pass. Bare asserts do not pay for importing pytest.
"""
