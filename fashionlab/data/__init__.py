"""From a source to checked uint8 arrays. `sources.load` is the way in."""
