"""This package searches a crawl's records: in process (`embedded`), or on a search `server`.

The modules here are shared, so that both engines read a query and rank its hits alike.
"""
