"""Plain serialisable data that the other packages pass around."""
