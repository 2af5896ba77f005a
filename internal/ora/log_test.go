package ora

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
)

func TestRecordsComeInOrasEnvelope(t *testing.T) {
	var out strings.Builder
	log := NewLogger(&out).With("target", "cli")
	log.Warn("CLI\nexited", "method", "agent/start", "code", 1, "error", errors.New("status 1"))
	log.WithGroup("probe").Log(t.Context(), slog.LevelDebug-4, "quiet", "dir", "/w")
	want := logPrefix + `{"level":"WARN","message":"CLI\nexited","target":"cli","method":"agent/start","context":{"code":1},"error":{"message":"status 1","name":"Error"}}` + "\n" +
		logPrefix + `{"level":"DEBUG","message":"quiet","target":"cli","context":{"probe.dir":"/w"}}` + "\n"
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", out.String(), want)
	}
}

func TestALongRecordStaysInOnePiece(t *testing.T) {
	var out strings.Builder
	long := strings.Repeat("\x00", 1<<20)
	NewLogger(&out).Error(long, "error", long)
	if out.Len() > 64<<10 {
		t.Errorf("the record is %d bytes, and Ora splits at 64 KiB", out.Len())
	}
}
