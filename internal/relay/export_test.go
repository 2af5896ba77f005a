package relay

// Warming reports whether the last call of Warm is still to be dealt with.
func (c *Conn) Warming() bool { return c.warming }
