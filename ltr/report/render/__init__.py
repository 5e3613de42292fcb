"""Pages, plots and tables, which every report is made of."""
