"""Studies of a model or a site: ablation, tuning, instance hardness and ratings."""
