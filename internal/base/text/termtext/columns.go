package termtext

import (
	"strings"

	"github.com/rivo/uniseg"
)

// Columns returns a line for each row, whose cells line up although some characters are
// twice as wide as others. The last cell of a row is not padded.
func Columns(rows [][]string, separator string) string {
	oneLine := strings.NewReplacer("\n", " ", "\t", " ")
	widths := map[int]int{}
	for _, row := range rows {
		for i := range row {
			row[i] = oneLine.Replace(Clean(row[i]))
			widths[i] = max(widths[i], uniseg.StringWidth(row[i]))
		}
	}
	var text strings.Builder
	for _, row := range rows {
		for i, cell := range row[:len(row)-1] {
			text.WriteString(Pad(cell, widths[i]) + separator)
		}
		text.WriteString(row[len(row)-1] + "\n")
	}
	return text.String()
}

// Pad adds spaces until text is so many columns wide.
func Pad(text string, columns int) string {
	return text + strings.Repeat(" ", max(columns-uniseg.StringWidth(text), 0))
}
