"""Turns the bytes of a response into something that rules can search.

Start at `document.Document`, which holds one body, and `registry`, which lists the formats.
The parsers are in `html`, `json` and `tabular`. `notices` recognises block and error pages.
"""
