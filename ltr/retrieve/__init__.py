"""From a query to its candidates: retrievers, filters, and lists from another engine."""
