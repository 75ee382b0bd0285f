// Serve answers HTTP requests with a classifier that is embedded in the program.
//
//	go run ./examples/serve
//	curl localhost:8080/predict \
//	  -d '{"sepal_length": 5.1, "sepal_width": 3.5, "petal_length": 1.4, "petal_width": 0.2}'
//
// The program in the directory fit made its model.
package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"log"
	"net/http"
	"time"

	"github.com/backprop/backprop"
)

//go:embed iris.model
var savedModel []byte

const maxBodyBytes = 4 << 10

// A flower is a request. Its fields are pointers so that one left out is missing, and not 0.
type flower struct {
	SepalLength *float64 `json:"sepal_length" backprop:"sepal_length"`
	SepalWidth  *float64 `json:"sepal_width" backprop:"sepal_width"`
	PetalLength *float64 `json:"petal_length" backprop:"petal_length"`
	PetalWidth  *float64 `json:"petal_width" backprop:"petal_width"`
}

type answer struct {
	Species     string  `json:"species"`
	Probability float64 `json:"probability"`
}

func main() {
	address := flag.String("address", "localhost:8080", "where to listen")
	flag.Parse()
	handler, err := newHandler()
	if err != nil {
		log.Fatal(err)
	}
	server := http.Server{Addr: *address, Handler: handler,
		ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second}
	log.Printf("listening on %s", *address)
	log.Fatal(server.ListenAndServe())
}

func newHandler() (http.Handler, error) {
	model, err := backprop.LoadClassifier(bytes.NewReader(savedModel))
	if err != nil {
		return nil, err
	}
	scorer, err := backprop.NewScorer[flower](model) // one serves all requests at once
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /predict", func(w http.ResponseWriter, r *http.Request) {
		var a answer
		f, err := readFlower(http.MaxBytesReader(w, r.Body, maxBodyBytes))
		if err == nil {
			a.Species, a.Probability, err = scorer.Label(f)
		}
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		} else {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(a) // it fails only if the client has gone
		}
	})
	return mux, nil
}

func readFlower(body io.Reader) (f flower, err error) {
	decoder := json.NewDecoder(body)
	decoder.DisallowUnknownFields() // a misspelt name would pass for a missing value
	if err := decoder.Decode(&f); err != nil {
		return f, err
	}
	if _, err := decoder.Token(); f == (flower{}) || !errors.Is(err, io.EOF) {
		return f, errors.New("send one JSON object, with at least one measurement")
	}
	return f, nil
}
