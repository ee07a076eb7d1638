"""Find the parts of a server's own documentation that bear on a query."""

import math
from collections import Counter
from collections.abc import Sequence

from toolsift.search.words import terms


def best_texts(query: str, texts: Sequence[str], count: int) -> list[int]:
    """The positions of the texts that share the most, and the rarest, words with the query."""
    asked = set(terms(query))
    shared = [asked.intersection(terms(text)) for text in texts]
    texts_with = Counter(term for found in shared for term in found)
    scores = [sum(math.log(1 + len(texts) / texts_with[term]) for term in sorted(found)) for found in shared]
    best = sorted(range(len(texts)), key=lambda position: -scores[position])[:count]
    return [position for position in best if scores[position] > scores[best[0]] / 2]
