"""The command line. It holds no science, and imports the heavy libraries only when a command runs."""
