"""RE-BART and nothing else. Read `formats`, `network`, `training` and `decoding`, in that order.

It is plain torch, transformers and peft. `rebart.runtime` makes it fast and resumable from outside.
"""
