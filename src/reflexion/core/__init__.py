"""Values, contracts and rules that every other part builds on. Only the standard library is imported here."""
