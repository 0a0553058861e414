"""An OpenAI-compatible gateway, which adds what was learned to each chat request and learns from feedback."""
