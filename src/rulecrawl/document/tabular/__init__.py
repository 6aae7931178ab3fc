"""Reads CSV files, workbooks and HTML tables as sheets: rows under named columns."""
