// Package proctable reads the system's table of processes, on Linux and macOS.
package proctable

// Identity tells a process from a later one that was given the same pid.
type Identity struct {
	Pid     int
	Started int64
}

// Entry is a row of the table.
type Entry struct {
	Identity
	Parent, Session int
	Zombie          bool
}
