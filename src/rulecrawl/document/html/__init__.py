"""Parses HTML and XML into trees, and adapts the CSS and XPath that search them."""
