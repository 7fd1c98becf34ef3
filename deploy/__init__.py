"""Files for running evrouter, and the throw-away pool of the tests and the demo."""
