"""What follows from the records for each animal: water due, limits and the vet's sheet."""
