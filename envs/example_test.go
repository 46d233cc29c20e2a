package envs_test

import (
	"context"
	"fmt"
	"log"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/solver"
)

// Bring a cart to rest at the origin, within a budget of effort.
func Example() {
	b := envs.New("cart", 0.95)
	b.Integrate(0.1, 1)
	position := b.State("position", b.Uniform(1, -1, 1))
	speed := b.State("speed", 0)
	force := b.Action("force", 1)
	force.Bounds(-2, 2)
	wind := b.Noise("wind", b.Normal(1, 0, 0.1))

	position.Rate(speed)
	speed.Rate(force.Add(wind))
	b.Minimize(envs.Sum(position.Square()))
	b.AtMost("effort", envs.Sum(force.Square()), 1)
	problem, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}

	cpu, err := backend.Open("cpu", backend.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer cpu.Close()
	result, err := solver.Train(context.Background(), problem, cpu, solver.Settings{Features: "affine"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s, with an effort of %.1f\n", result.Status, result.Constraints[0].Mean)
	// Output: feasible, with an effort of 1.0
}

func ExampleReadFile() {
	problem, err := envs.ReadFile("../examples/pendulum.toml", map[string]string{"param.gravity": "1.62", "bound.effort": "5"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(problem.Name())
	// Output: pendulum
}
