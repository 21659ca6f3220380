"""The overhead of remote devices."""
