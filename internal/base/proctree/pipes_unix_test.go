//go:build unix

package proctree

import "testing"

func TestTryWriteTakesWhatFitsAndNeverWaits(t *testing.T) {
	p := start(t, role("stubborn"))
	if n := p.Stdin().TryWrite([]byte("fits")); n != len("fits") {
		t.Errorf("an empty pipe took %d bytes", n)
	}
	flood := make([]byte, 8<<20)
	if n := p.Stdin().TryWrite(flood); n == 0 || n == len(flood) {
		t.Errorf("a pipe that nobody reads took %d bytes of %d", n, len(flood))
	}
	if n := p.Stdin().TryWrite(flood); n != 0 {
		t.Errorf("a full pipe took %d bytes", n)
	}
	p.Stop(0)
	if n := p.Stdin().TryWrite(flood); n != 0 {
		t.Errorf("a closed pipe took %d bytes", n)
	}
}
