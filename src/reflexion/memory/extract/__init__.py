"""From a run's confirmed fixes to candidate rules. Nothing here touches the store.

`fixes` finds the complaints that a later attempt met. `sources` and `writer` propose rules for them, and `screening`
says which may be kept.
"""
