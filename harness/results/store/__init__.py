"""The stored form of a run: its schema, its migrations, and finding it by revision."""
