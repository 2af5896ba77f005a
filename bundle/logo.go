package bundle

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

const (
	logoName    = "logo.svg"
	maxLogoSize = 50 << 10
)

var outsideReference = regexp.MustCompile(`(?i)^\s*(https?:|//|data:|javascript:)`)

// checkLogo reports why Ora would ignore an SVG logo.
func checkLogo(content []byte) error {
	if len(content) > maxLogoSize {
		return errors.New("it must be 50 KiB at most")
	}
	isSVG := false
	for decoder := xml.NewDecoder(bytes.NewReader(content)); ; {
		token, err := decoder.Token()
		switch {
		case errors.Is(err, io.EOF) && isSVG:
			return nil
		case errors.Is(err, io.EOF):
			return errors.New("it must hold an <svg> element")
		case err != nil:
			return fmt.Errorf("it must be well-formed: %w", err)
		}
		element, _ := token.(xml.StartElement)
		switch strings.ToLower(element.Name.Local) {
		case "svg":
			isSVG = true
		case "script", "foreignobject":
			return fmt.Errorf("remove its <%s>", element.Name.Local)
		}
		for _, attribute := range element.Attr {
			name := strings.ToLower(attribute.Name.Local)
			if strings.HasPrefix(name, "on") || name == "href" && outsideReference.MatchString(attribute.Value) {
				return fmt.Errorf("remove the %s attribute of its <%s>", attribute.Name.Local, element.Name.Local)
			}
		}
	}
}
