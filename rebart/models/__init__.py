"""RE-BART: its input format, training and decoding. `settings` alone imports no torch."""
