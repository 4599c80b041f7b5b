package store

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// maxNameLength is in bytes, and leaves room for a suffix on any file system.
const maxNameLength = 100

// sanitiseName keeps the letters, digits, hyphens and underscores of name, so that it is one path component.
func sanitiseName(name string) string {
	name = strings.Join(strings.FieldsFunc(name, func(r rune) bool { return !unicode.In(r, unicode.L, unicode.M, unicode.N) && r != '-' && r != '_' }), "_")
	return cmp.Or(strings.TrimLeft(strings.ToValidUTF8(name[:min(len(name), maxNameLength)], ""), "-"), "data")
}

// assignDirectoryNames returns a directory name for each of names. It appends a hash to one
// that some file system would reject or could not distinguish from another.
func assignDirectoryNames(names []string) []string {
	foldCase := func(name string) string { return strings.ToLower(strings.ToUpper(norm.NFKC.String(name))) }
	useCount := map[string]int{}
	for _, name := range names {
		useCount[foldCase(name)]++
	}
	directories := make([]string, len(names))
	for g, name := range names {
		device := strings.TrimRight(foldCase(name), "0123456789") // Windows reserves these names
		if directories[g] = sanitiseName(name); directories[g] != name || useCount[foldCase(name)] > 1 || slices.Contains([]string{"con", "prn", "aux", "nul", "com", "lpt"}, device) {
			directories[g] += fmt.Sprintf("+%.6x", sha256.Sum256([]byte(name)))
		}
	}
	return directories
}
