"""What a model learns from: judgments, clicks, or the collection itself."""
