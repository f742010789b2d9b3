"""Topics, codecs and buses: how messages get from one host to another."""
