"""Users' files: from bytes to rows, documents and predictions."""
