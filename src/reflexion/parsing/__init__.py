"""Reading what others wrote: models' replies, checkers' reports, and users' files."""
