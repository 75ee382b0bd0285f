// Fit makes the model that the serve example embeds. From the repository's root:
//
//	go run ./examples/serve/fit <examples/iris/iris.csv >examples/serve/iris.model
package main

import (
	"context"
	"log"
	"os"

	"github.com/backprop/backprop"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	table, err := backprop.ReadCSV(os.Stdin)
	if err != nil {
		return err
	}
	small := []backprop.Layer{backprop.Dense{Units: 8, Activation: backprop.Tanh{}}} // for a small file
	model, err := backprop.FitClassifier(ctx, table, "species", backprop.FitOptions{Layers: small})
	if err != nil {
		return err
	}
	return model.Save(os.Stdout)
}
