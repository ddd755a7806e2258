"""Results as people read them: in a terminal, as pages, as spreadsheets."""
