"""One module for each kind of work that the NPU does. All follow the protocol in `work`."""
