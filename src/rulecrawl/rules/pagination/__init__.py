"""This package finds the next page of a listing. Start reading at `paginator`."""
