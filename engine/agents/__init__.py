"""The User, Service and Judge agents."""
