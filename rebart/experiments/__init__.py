"""Which runs a profile asks for, carrying them out, and the records that they leave."""
