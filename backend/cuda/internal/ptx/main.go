//go:build gpu

// Ptx builds a PTX module into a library that the driver's test double can run, by way of C.
// It refuses whatever it does not know. Most instructions are one row of operations.go.
//
//	ptx MODULE.ptx LIBRARY.so
//	ptx MODULE.ptx             prints the C
package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 || len(os.Args) > 3 {
		log.Fatal("usage: ptx MODULE.ptx [LIBRARY.so]")
	}
	module, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	source, err := translate(string(module))
	if err != nil {
		log.Fatalf("%s: %v", os.Args[1], err)
	}
	if len(os.Args) == 2 {
		fmt.Print(source)
	} else if err := compile(source, os.Args[2]); err != nil {
		log.Fatalf("%s: %v", os.Args[1], err)
	}
}

// PTX's integers wrap, its memory has no types, and each of its instructions rounds.
const flags = "-x c -Og -shared -fPIC -fwrapv -fno-strict-aliasing -ffp-contract=off -fno-math-errno -fcf-protection=none -w"

func compile(source, library string) error {
	command := exec.Command(cmp.Or(os.Getenv("CC"), "cc"), append(strings.Fields(flags), "-o", library, "-", "-lm")...)
	command.Stdin = strings.NewReader(source)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("compiling its C: %w\n%.2000s", err, output)
	}
	return nil
}
