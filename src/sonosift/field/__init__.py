"""Decompose a sound field: locate, separate, map, predict, reproduce, track."""
