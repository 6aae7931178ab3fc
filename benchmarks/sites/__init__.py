"""Generated sites. Each module has `pages()`, which gives the same paths and HTML every time."""
