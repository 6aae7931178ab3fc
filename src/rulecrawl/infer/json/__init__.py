"""This package infers rules from JSON: an API's response, or the data in a page's scripts."""
