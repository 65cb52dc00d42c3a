"""The senders' formats, and the steps by which each becomes an alert."""
