"""Source power by place: the located sources, and sound that is spread out."""
