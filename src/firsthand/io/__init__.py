"""Files, threads and HTTP, as every part that touches the world uses them."""
