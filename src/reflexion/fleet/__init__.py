"""Batches and comparisons on many machines.

Temporal hands each work item to a worker, notices when that worker dies, and tries again. It carries ids alone: the
job, the tasks and their checkpoints wait in PostgreSQL.
"""
