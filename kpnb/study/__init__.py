"""Run records, notebook execution, tables and figures."""
