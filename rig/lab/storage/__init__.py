"""What a lab keeps on disk: the folder, the database, lab.yaml and curricula."""
