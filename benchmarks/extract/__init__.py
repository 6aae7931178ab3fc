"""How fast rules turn one document into rows."""
