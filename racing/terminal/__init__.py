"""Progress, tables and summaries for a terminal. The report shows the same tables."""
