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
			text.WriteString(cell + strings.Repeat(" ", widths[i]-uniseg.StringWidth(cell)) + separator)
		}
		text.WriteString(row[len(row)-1] + "\n")
	}
	return text.String()
}
