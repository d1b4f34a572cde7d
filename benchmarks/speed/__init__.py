"""Speed against rivals, and what an audit costs. See docs/performance.md."""
