"""Workers, the store, triage, reduction and reports."""
