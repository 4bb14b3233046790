package install_test

import (
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/gradbook/gradbook/install"
)

func ExampleInstall() {
	environment, err := os.MkdirTemp("", "environment")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(environment) }()

	folder, err := install.Install(install.PrefixFolder(environment), "/usr/local/bin/gradbook")
	fmt.Println(strings.TrimPrefix(folder, environment), err)
	_, removed, err := install.Uninstall(install.PrefixFolder(environment))
	fmt.Println(removed, err)
	// Output:
	// /share/jupyter/kernels/gradbook <nil>
	// true <nil>
}
