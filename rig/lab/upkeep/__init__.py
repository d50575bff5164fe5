"""Looking after a lab: backups, self-tests, flushing and mending records."""
