"""Turning a run's confirmed fixes into candidate rules. Nothing here touches the store.

`fixes` finds the complaints that a later attempt resolved. `sources` and `writer` propose rules for them, and
`screening` decides which may be kept.
"""
