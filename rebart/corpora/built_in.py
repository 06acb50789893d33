"""Model-written text that the book may print, as it may no corpus's.

The toy corpus of the `smoke` profile is filled in from templates. Each belongs to one stage of a
day, so the order can be learnt from a few hundred stories.
"""

import random
import tomllib
from pathlib import Path

from rebart.corpora.names import CATEGORIES
from rebart.documents import Document

SIZES = {"train": 400, "validation": 40, "test": 60, "test-402": 70}
NAMES = ["Ada", "Bruno", "Chidi", "Dara", "Emil", "Farah", "Goran", "Hana", "Ines", "Jun", "Kofi"]
THINGS = ["kite", "boat", "lamp", "drum", "stool", "basket", "clock", "ladder", "sled", "flute"]
COLOURS = ["red", "green", "blue", "yellow", "white", "black", "brown", "grey"]
# Model-written too. Its attention map names its words, which a record may not do for a corpus's.
MAPPED_STORY = (
    "Omar lost his keys.",
    "He searched the whole house.",
    "Then he called a locksmith.",
    "The man arrived an hour later.",
    "He found them in the door.",
)
# Shuffled, as a user might bring it.
SHOWN_STORY = (
    "The first loaf came out as hard as a brick.",
    "Now her neighbours line up for it every Sunday.",
    "Priya decided to learn to bake bread.",
    "She asked the baker next door what had gone wrong.",
    "He told her to let the dough rise overnight.",
)
# In order. Like most stories, it repeats pairs of words: "a cake", "the store".
REPEATING_STORY = (
    "Omar wanted to bake a cake for his sister.",
    "He walked to the store to buy flour.",
    "But the store was closed for the holiday.",
    "He borrowed flour from a neighbour and baked a cake.",
    "It was a happy birthday for his sister.",
)
STAGES = [
    ["At dawn {name} wanted a {colour} {thing}.", "{name} woke and planned a {colour} {thing}."],
    ["{name} bought {colour} wood that morning.", "After breakfast {name} fetched the tools."],
    ["By noon the {thing} was half built.", "{name} sawed the {thing} until lunch."],
    ["In the afternoon {name} painted it {colour}.", "{name} polished the {thing} over tea."],
    ["At night the {colour} {thing} was finished.", "Finally {name} slept beside the {thing}."],
]


def gallery_documents() -> list[Document]:
    """The documents of `gallery.toml`. Each one's id says what kind of text it is."""
    texts = tomllib.loads(Path(__file__).with_name("gallery.toml").read_text(encoding="utf-8"))
    return [Document(kind, tuple(sentences)) for kind, sentences in texts.items()]


def toy_split(corpus: str, split: str) -> list[Document]:
    """Stories of three to five sentences, or articles of more. Each corpus name draws its own."""
    rng, repeats = random.Random(f"{corpus}/{split}"), 6 if corpus in CATEGORIES else 1
    return [Document(f"toy-{split}-{i}", _story(rng, repeats)) for i in range(SIZES[split])]


def toy_words() -> str:
    """Every word that a story can hold."""
    return " ".join([*NAMES, *THINGS, *COLOURS, *(line for stage in STAGES for line in stage)])


def _story(rng: random.Random, repeats: int) -> tuple[str, ...]:
    slots = {"name": rng.choice(NAMES), "thing": rng.choice(THINGS), "colour": rng.choice(COLOURS)}
    stages = sorted(rng.sample(range(len(STAGES)), rng.randint(3, len(STAGES))))
    if repeats > 1:
        stages = sorted(stages * rng.randint(1, repeats))
    return tuple(rng.choice(STAGES[stage]).format(**slots) for stage in stages)
