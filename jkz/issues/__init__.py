"""Issues in the store: the pipeline's rules applied in transactions, and the queries that show the result."""
