"""The page of `slempose serve`. Only `server` can be imported without the `web` extra."""
