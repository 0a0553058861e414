"""`reflexion learn`: from a file of labels or logs to a playbook, with evidence of what it is worth."""
