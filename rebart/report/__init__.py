"""Tables, figures, and the book that they go into."""
