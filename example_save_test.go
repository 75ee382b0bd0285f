package backprop_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
)

// A NamedDense stands for any type of your own.
type NamedDense struct {
	backprop.Dense
	Name string
}

func ExampleLoadNetwork() {
	net, err := backprop.New(2, NamedDense{backprop.Dense{Units: 3}, "encoder"}, backprop.Dense{Units: 1})
	if err != nil {
		log.Fatal(err)
	}
	var file bytes.Buffer
	if err := net.Save(&file); err != nil {
		log.Fatal(err)
	}

	loaded, err := backprop.LoadNetwork(&file, NamedDense{}) // any value of each type of your own
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(loaded)
	fmt.Println(slices.Equal(loaded.Params(), net.Params()))
	// Output:
	// New(2, NamedDense{Dense: Dense{Units: 3}, Name: encoder}, Dense{Units: 1})
	// true
}

func ExampleSaveFile() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "net.bp")

	net, err := backprop.New(4, backprop.Dense{Units: 3, Activation: backprop.Softmax{}})
	if err != nil {
		log.Fatal(err)
	}
	if err := backprop.SaveFile(path, net); err != nil {
		log.Fatal(err)
	}

	file, err := os.Open(path)
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	fmt.Println(backprop.LoadNetwork(file))
	// Output: New(4, Dense{Units: 3, Activation: Softmax{}}) <nil>
}

func ExampleLoadTrainer() {
	x, y := mat.NewDense(3, 1, []float64{0, 1, 2}), mat.NewDense(3, 1, []float64{1, 3, 5})
	settings := backprop.Training{Optimizer: backprop.Adam{Rate: 0.1}, Epochs: 50}
	net, err := backprop.New(1, backprop.Dense{Units: 1})
	if err != nil {
		log.Fatal(err)
	}
	trainer, err := backprop.NewTrainer(net, settings)
	if err != nil {
		log.Fatal(err)
	}
	if _, err := trainer.Train(context.Background(), x, y); err != nil {
		log.Fatal(err)
	}
	var checkpoint bytes.Buffer
	if err := trainer.Save(&checkpoint); err != nil {
		log.Fatal(err)
	}

	// The resumed Trainer goes on exactly as the first does.
	resumed, err := backprop.LoadTrainer(&checkpoint, settings)
	if err != nil {
		log.Fatal(err)
	}
	for _, t := range []*backprop.Trainer{trainer, resumed} {
		if _, err := t.Train(context.Background(), x, y); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(resumed.Epochs(), slices.Equal(resumed.Network().Params(), net.Params()))
	// Output: 100 true
}
