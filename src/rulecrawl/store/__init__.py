"""The crawl folder: missions, rows and what is known about them."""
