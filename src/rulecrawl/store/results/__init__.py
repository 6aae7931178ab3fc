"""What a crawl has found: the rows of each page, and the records that they merge into."""
