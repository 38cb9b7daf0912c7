"""The `shadercache` command."""
