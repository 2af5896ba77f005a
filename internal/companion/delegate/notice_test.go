package delegate

import (
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestAStartInOneChatHoldsUpNoOther(t *testing.T) {
	s := markStore(t.TempDir())
	testenv.Check(t, s.enter("ses_other", "calm-jade-owl", func() error { return nil }))
	testenv.Check(t, s.enter("ses_slow", "elegant-blue-tiger", func() error {
		loaded := make(chan marks, 1)
		go func() {
			owed, _ := s.load("ses_other")
			loaded <- owed
		}()
		select {
		case owed := <-loaded:
			if len(owed.Unread) != 1 {
				t.Errorf("the other chat's marks are %+v", owed)
			}
		case <-testenv.Context(t).Done():
			t.Error("the other chat had to wait")
		}
		return nil
	}))
}
