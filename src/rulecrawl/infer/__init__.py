"""Rules from a page, a click, example values or a cURL command. Start at `api`. No I/O."""
