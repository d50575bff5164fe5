"""From a checked task and one trial's values to the program that a board is sent."""
