"""Reading and writing sessions and tables in Rig's and other formats."""
