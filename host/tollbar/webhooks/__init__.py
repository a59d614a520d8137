"""Tells an operator's URLs of events, from the store, so that none is lost in a restart."""
