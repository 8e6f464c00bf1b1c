"""What the commands do, without any printing. Each module serves one command."""
