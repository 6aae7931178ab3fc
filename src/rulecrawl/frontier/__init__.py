"""What is requested next, and when."""
