"""From what a person typed to a query: operators, spelling, readings and suggestions."""
