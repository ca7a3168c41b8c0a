"""A grid of simulations: `runs` plays them, `meter` measures each tick, `report` draws them."""
