"""What a program uses: the Crawler, its options and its results."""
