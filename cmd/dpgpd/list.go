package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

type listing struct {
	Problems []listedProblem `json:"problems"`
	Backends []listedBackend `json:"backends"`
}

type listedProblem struct {
	Name        string   `json:"name"`
	States      int      `json:"states"`
	Actions     int      `json:"actions"`
	Constraints []string `json:"constraints"`
}

type listedBackend struct {
	Name      string `json:"name"`
	Available bool   `json:"available"`
	Device    string `json:"device,omitempty"`
	Reason    string `json:"reason,omitempty"`
}

func listCommand(c *console) *cobra.Command {
	command := &cobra.Command{
		Use:               "list",
		Short:             "List the built-in problems, and the backends that can run here",
		Args:              takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	asJSON := jsonFlag(command)
	command.RunE = func(*cobra.Command, []string) error {
		l, err := newListing()
		if err != nil {
			return err
		}
		if *asJSON {
			return c.printJSON(l)
		}
		l.print(c)
		return nil
	}
	return command
}

func newListing() (*listing, error) {
	var l listing
	for _, name := range envs.BuiltIns() {
		problem, err := envs.BuiltIn(name)
		if err != nil {
			return nil, err
		}
		spec := model.Of(problem)
		entry := listedProblem{name, spec.StateSize, spec.ActionSize, []string{}}
		for _, constraint := range spec.Constraints() {
			entry.Constraints = append(entry.Constraints, constraint.Name)
		}
		l.Problems = append(l.Problems, entry)
	}
	for _, b := range backend.List() {
		entry := listedBackend{Name: b.Name, Available: b.Err == nil, Device: b.Device}
		if b.Err != nil {
			entry.Reason = b.Err.Error()
		}
		l.Backends = append(l.Backends, entry)
	}
	return &l, nil
}

func (l *listing) print(c *console) {
	var problems, backends [][]string
	for _, p := range l.Problems {
		problems = append(problems, []string{p.Name, fmt.Sprintf("%d states, %d actions", p.States, p.Actions), "budget: " + strings.Join(p.Constraints, ", ")})
	}
	for _, b := range l.Backends {
		if b.Available {
			backends = append(backends, []string{b.Name, b.Device})
		} else {
			backends = append(backends, []string{b.Name, b.Reason})
		}
	}
	c.print("Problems")
	c.printTable(problems)
	c.print("\nBackends")
	c.printTable(backends)
}
