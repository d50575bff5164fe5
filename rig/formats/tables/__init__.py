"""Plain tables as people save them, and the choices and rewards in them."""
