"""Files of many records, read as a stream: JSON Lines, JSON, tables, or plain lines."""

from reflexion.parsing.records.reading import Line, all_records, listed, read_records
from reflexion.parsing.records.tables import NoHeader, Row, fold

__all__ = ["Line", "NoHeader", "Row", "all_records", "fold", "listed", "read_records"]
