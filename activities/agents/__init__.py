"""What an agent does to the world, and the turns that run its author's code."""
