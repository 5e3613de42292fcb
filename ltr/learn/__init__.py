"""Labels, rankers, their training, and studies of them."""
