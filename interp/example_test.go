package interp_test

import (
	"context"
	"fmt"

	"github.com/gradbook/gradbook/interp"
)

func Example() {
	session := interp.New(interp.Options{})
	for _, source := range []string{"x := tensor.Arange(5)", "x.Sum(", "x.Square().Sum().Item()"} {
		outcome, err := session.Execute(context.Background(), interp.Cell{Source: source})
		if err != nil {
			fmt.Println(err)
		} else if outcome.Result != nil {
			fmt.Printf("%s\n", outcome.Result["text/plain"])
		}
	}
	// Output:
	// CompileError: In[2]:1:7: expected operand, found the end of the cell
	// 30
}
