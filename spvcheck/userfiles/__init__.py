"""Checking and reducing the files that users bring, by the triage of a campaign."""
