"""How a network was put together. It is for people and pictures: no proof reads it."""
