package export

import (
	"go/scanner"
	"go/token"
	"iter"
)

type span struct{ from, to int }

// tokens yields the place of each comment, name and literal of a cell.
func tokens(text string) iter.Seq2[token.Token, span] {
	return func(yield func(token.Token, span) bool) {
		var s scanner.Scanner
		file := token.NewFileSet().AddFile("", -1, len(text))
		s.Init(file, []byte(text), nil, scanner.ScanComments)
		for {
			pos, kind, literal := s.Scan()
			if kind == token.EOF || !yield(kind, span{file.Offset(pos), file.Offset(pos) + len(literal)}) {
				return
			}
		}
	}
}

func comments(text string) (list []span) {
	for kind, place := range tokens(text) {
		if kind == token.COMMENT {
			list = append(list, place)
		}
	}
	return list
}

func packageClauseEnd(text string) int {
	for kind, place := range tokens(text) {
		if kind == token.IDENT {
			return place.to
		}
	}
	return 0
}
