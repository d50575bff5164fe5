"""HTML reports, and the pages and plots that they are made of."""
