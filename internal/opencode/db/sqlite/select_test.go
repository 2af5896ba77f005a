package sqlite

import (
	"reflect"
	"slices"
	"testing"
)

func TestSelectFindsColumnsByName(t *testing.T) {
	if got, err := table(sample, "kinds", "h", "d"); err != nil || !reflect.DeepEqual(got, []Row{{"Zoë", int64(-2)}}) {
		t.Errorf("got %v, %v", got, err)
	}
	if got, err := table(sample, "kinds", "z"); err == nil {
		t.Errorf("a missing column gave %v", got)
	}
}

func TestColumnNames(t *testing.T) {
	got := columnNames("CREATE TABLE `a(` (\n `id` text DEFAULT ',(', price decimal(5, 2), \"late one\", CONSTRAINT x UNIQUE (id, price))")
	if want := []string{"id", "price", "late one", "CONSTRAINT"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
