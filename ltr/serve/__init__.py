"""A search page and a JSON API for a site's visitors, with a live experiment behind them."""
