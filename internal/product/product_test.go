package product

import (
	"testing"

	"github.com/BurntSushi/toml"
)

func TestVersionIsTheManifests(t *testing.T) {
	var manifest struct{ Version string }
	if _, err := toml.DecodeFile("../../orax.toml", &manifest); err != nil {
		t.Fatal(err)
	}
	if manifest.Version != Version {
		t.Errorf("orax.toml says %s, and the program %s", manifest.Version, Version)
	}
}
