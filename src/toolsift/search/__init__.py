"""Ranking: keywords, embeddings, and how the two are blended."""
