"""Each part measures one thing, and yields lines of Markdown."""
