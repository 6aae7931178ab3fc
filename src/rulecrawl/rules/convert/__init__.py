"""This package converts values to the `type` of their field. Start reading at `type_table`."""
