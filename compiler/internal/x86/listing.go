package x86

import (
	"bytes"
	"fmt"
	"strings"

	"golang.org/x/arch/x86/x86asm"
)

// Listing disassembles what Emit made, in Intel's syntax, and leaves out the constants that follow the code.
func Listing(code []byte) (string, error) {
	var out strings.Builder
	at := 0
	// x86asm would take the ret for a part of the vzeroupper.
	for !bytes.HasPrefix(code[at:], exit) {
		in, err := x86asm.Decode(code[at:], 64)
		if err != nil {
			return "", fmt.Errorf("x86: cannot list the instruction at %#x: %w", at, err)
		}
		text := format(in, at+in.Len)
		if code[at] == 0x62 && code[at+3]&0x60 == 0 { // in a 128-bit EVEX conversion, x86asm widens the narrow operand
			text = strings.ReplaceAll(text, "ymm", "xmm")
		}
		fmt.Fprintf(&out, "%6x  %s\n", at, text)
		at += in.Len
	}
	fmt.Fprintf(&out, "%6x  vzeroupper\n%6x  ret\n", at, at+len(exit)-1)
	return out.String(), nil
}

func format(in x86asm.Inst, next int) string {
	if in.Op == x86asm.NOP {
		return "nop"
	}
	if in.Op == x86asm.PREFETCHT0 { // x86asm would give its cache line as a zmmword, even in AVX2
		return strings.Replace(x86asm.IntelSyntax(in, 0, nil), "zmmword", "byte", 1)
	}
	for i, arg := range in.Args {
		switch arg := arg.(type) {
		case x86asm.Rel:
			return fmt.Sprintf("%s %#x", strings.ToLower(in.Op.String()), next+int(arg))
		case x86asm.Mem:
			if arg.Base == 0 && arg.Index == 0 { // x86asm leaves rip out in vector instructions
				arg.Base = x86asm.RIP
				in.Args[i] = arg
			}
		}
	}
	return x86asm.IntelSyntax(in, 0, nil)
}
