"""The multileaving methods: how each mixes lists and credits clicks."""
