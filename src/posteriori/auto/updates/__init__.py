"""Updates that recover: searching again when rows bring what the search never saw."""
