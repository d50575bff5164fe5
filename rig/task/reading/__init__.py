"""Protocol files as text: their shape, `extends`, and what can be made of a malformed one."""
