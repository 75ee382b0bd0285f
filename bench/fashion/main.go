// Fashion trains a 784-256-128-10 network on Fashion-MNIST, with backprop or
// with PyTorch from the same weights, and prints the time and the test accuracy.
//
// The images (Xiao, Rasul and Vollgraf, 2017) are those of Debian's package dataset-fashion-mnist.
package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop"
)

const (
	pixels, classes = 784, 10
	batchSize, rate = 128, 0.002
)

var (
	folder = flag.String("data", "/usr/share/datasets/fashion-mnist", "the folder of the four .gz files")
	epochs = flag.Int("epochs", 6, "passes over the 60,000 training images")
	seed   = flag.Uint64("seed", 1, "for the first weights and the shuffling")
	bits   = flag.Int("precision", 32, "compute in float32 or in float64")
	torch  = flag.Bool("torch", false, "train with PyTorch, which peers/setup installs")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	if *bits != 32 && *bits != 64 {
		log.Fatal("-precision must be 32 or 64")
	}
	net, err := backprop.New(pixels,
		backprop.Dense{Units: 256, Activation: backprop.ReLU{}},
		backprop.Dense{Units: 128, Activation: backprop.ReLU{}},
		backprop.Dense{Units: classes, Activation: backprop.Softmax{}})
	if err != nil {
		log.Fatal(err)
	}
	net.Init(*seed)
	train := withBackprop
	if *torch {
		train = withPyTorch
	}
	if err := train(net); err != nil {
		log.Fatal(err)
	}
}

func withBackprop(net *backprop.Network) error {
	x, y, err := load("train")
	if err != nil {
		return err
	}
	testX, testY, err := load("t10k")
	if err != nil {
		return err
	}
	start := time.Now()
	_, err = net.Train(context.Background(), x, y, backprop.Training{
		Optimizer: backprop.Adam{Rate: rate}, Schedule: backprop.CosineSchedule(*epochs),
		Epochs: *epochs, BatchSize: batchSize, Seed: *seed, Float32: *bits == 32,
	})
	if err != nil {
		return err
	}
	elapsed := time.Since(start)
	out, err := net.Predict(testX)
	if err != nil {
		return err
	}
	right, rows := 0.0, out.RawMatrix().Rows
	for i := range rows {
		right += testY.At(i, floats.MaxIdx(out.RawRowView(i)))
	}
	fmt.Printf("backprop: %.2f s, %.2f%% of the test images\n", elapsed.Seconds(), 100*right/float64(rows))
	return nil
}

func withPyTorch(net *backprop.Network) error {
	weights, err := binary.Append(nil, binary.LittleEndian, net.Params())
	if err != nil {
		return err
	}
	python := exec.Command("peers/python", "fashion/train.py", *folder,
		fmt.Sprint(*epochs), fmt.Sprint(batchSize), fmt.Sprint(rate), fmt.Sprint(*seed),
		fmt.Sprint(*bits), fmt.Sprint(runtime.GOMAXPROCS(0)))
	python.Stdin, python.Stdout, python.Stderr = bytes.NewReader(weights), os.Stdout, os.Stderr
	return python.Run()
}

// load returns the pixels from 0 to 1, and the classes one-hot.
func load(set string) (x, y *mat.Dense, err error) {
	images, imagesErr := unzip(set + "-images-idx3-ubyte.gz")
	labels, labelsErr := unzip(set + "-labels-idx1-ubyte.gz")
	if err := errors.Join(imagesErr, labelsErr); err != nil {
		return nil, nil, fmt.Errorf("%w\ninstall dataset-fashion-mnist, or pass -data", err)
	}
	const imagesHeader, labelsHeader = 16, 8
	rows := len(labels) - labelsHeader
	if rows < 1 || len(images) != imagesHeader+rows*pixels {
		return nil, nil, fmt.Errorf("the %s files do not hold one image of 28×28 for each label", set)
	}
	values := make([]float64, rows*pixels)
	for i, pixel := range images[imagesHeader:] {
		values[i] = float64(pixel) / 255
	}
	y = mat.NewDense(rows, classes, nil)
	for i, label := range labels[labelsHeader:] {
		if label >= classes {
			return nil, nil, fmt.Errorf("%s label %d is %d, but there are %d classes", set, i, label, classes)
		}
		y.Set(i, int(label), 1)
	}
	return mat.NewDense(rows, pixels, values), y, nil
}

func unzip(name string) ([]byte, error) {
	file, err := os.Open(filepath.Join(*folder, name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	r, err := gzip.NewReader(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return io.ReadAll(r)
}
