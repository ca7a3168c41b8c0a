"""Re-ranks an archive over a grid of ranker, length and trait.

`design` is the grid and `traits` its labels. `trial` ranks each batch of sessions and has
`measuring` put the feeds through the engine. `run` takes it through the archive, and `tables`
and `report` present what comes out.
"""
