"""A tour over small example servers. This package plays the outside world, so it uses the SDK as anyone would."""
