"""Following sessions through their journals, and drawing them."""
