"""Plan an audit, measure each checkpoint, and conclude."""
