"""This package makes missions from links, forms and sitemaps. Start reading at `follow`."""
