package display

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`\A[\w@%+=:,./-]+\z`)

// ShellWord quotes text where needed, for a command that the user is told to run.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
