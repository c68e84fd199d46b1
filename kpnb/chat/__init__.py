"""Chat models behind one interface, with a cache of their replies."""
