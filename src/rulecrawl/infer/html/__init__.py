"""This package infers rules from HTML pages. Start reading at `webpages`."""
