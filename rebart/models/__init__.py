"""RE-BART. For the method, read `formats`, `network`, `training` and `decoding`, in that order.

Those four use stock transformers and peft. `cpu` speeds a model up from outside, on a CPU only.
"""
