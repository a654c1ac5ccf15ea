"""Reading the user's files and writing ours. Nothing here imports torch."""
