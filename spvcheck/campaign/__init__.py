"""Workers, the store, triage, reduction, reports, and the checking of users' files."""
