// Command data writes the examples' tables. They are made up, and describe no real road or home.
package main

//go:generate go run .

import (
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"time"
)

func main() {
	if err := errors.Join(os.WriteFile("cycle.csv", cycle(), 0o644), os.WriteFile("home.csv", home(), 0o644)); err != nil {
		log.Fatal(err)
	}
}

// cycle is twenty minutes of town and country driving: smooth changes between steady speeds.
func cycle() []byte {
	random, text := rand.New(rand.NewPCG(1, 1)), []byte("second,speed\n")
	for second, from := 0, 0.0; second < 1200; {
		to := []float64{2, 8, 14, 19, 25}[random.IntN(5)]
		change := 4 + int(math.Abs(to-from)*(1+random.Float64()))
		for i := range min(change+5+random.IntN(20), 1200-second) {
			share := (1 - math.Cos(math.Pi*min(float64(i)/float64(change), 1))) / 2
			text = fmt.Appendf(text, "%d,%.2f\n", second, from+share*(to-from))
			second++
		}
		from = to
	}
	return text
}

// home is a year of hours: a household's load less its solar power, in kW, and a price per kWh.
func home() []byte {
	random, text := rand.New(rand.NewPCG(2, 2)), []byte("time,load,price\n")
	market, first := 0.0, time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	for day := range 365 {
		winter, clear := math.Cos(2*math.Pi*float64(day)/365), 0.2+0.8*random.Float64()
		market = 0.8*market + 0.02*random.NormFloat64()
		for hour := range 24 {
			peak := func(at, width float64) float64 { return math.Exp(-math.Pow((float64(hour)-at)/width, 2)) }
			use := (0.7 + 0.2*winter + 0.8*peak(7.5, 1.5) + 1.6*peak(19, 2.5)) * math.Exp(0.2*random.NormFloat64())
			sun := clear * (2.2 - winter) * peak(12.5, 3)
			price := 0.2 + market + 0.02*winter + 0.07*peak(8, 2) + 0.16*peak(19, 2.5) - 0.06*peak(3, 3) - 0.03*sun + 0.01*random.NormFloat64()
			text = fmt.Appendf(text, "%s,%.2f,%.3f\n", first.Add(time.Duration(24*day+hour)*time.Hour).Format("2006-01-02 15:04"), use-sun, max(price, 0.05))
		}
	}
	return text
}
