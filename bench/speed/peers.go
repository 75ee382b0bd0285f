package main

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
)

type peer struct{ name, module string } // the module is in ../peers

// peersOf lists each task's peers, the likely winners first so that the hopeless are seen early.
var peersOf = map[string][]peer{
	"train": {{"JAX", "train_jax"}, {"FANN", "fann"}, {"scikit-learn", "train_sklearn"},
		{"PyTorch", "train_torch"}},
	"lm":      {{"NumPy, Gram form", "lm_gram"}, {"NumPy", "lm_numpy"}, {"JAX", "lm_jax"}, {"SciPy", "lm_scipy"}},
	"predict": {{"ONNX Runtime", "predict_onnx"}, {"NumPy", "predict_numpy"}, {"FANN", "fann"}},
	"gemm":    {{"OpenBLAS", "gemm"}},
}

// A worker is a running ../peers/worker.py.
type worker struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	answers  *json.Decoder
}

// A pool starts workers as they are needed, and keeps them: importing a peer
// takes longer than timing it.
type pool struct {
	dir     string // for problems and outputs
	avx2    bool
	seconds float64
	workers map[string]*worker
	written *problem // the one in dir
}

func newPool(avx2 bool, seconds float64) (*pool, error) {
	dir, err := os.MkdirTemp("", "backprop-speed")
	return &pool{dir: dir, avx2: avx2, seconds: seconds, workers: map[string]*worker{}}, err
}

func (pl *pool) close() error {
	var errs []error
	for _, w := range pl.workers {
		errs = append(errs, w.requests.Close(), w.cmd.Wait())
	}
	return errors.Join(append(errs, os.RemoveAll(pl.dir))...)
}

// contenders enters each of the problem's peers at one thread and at two.
func (pl *pool) contenders(p *problem, precision int) field {
	var f field
	for _, threads := range []int{1, 2} {
		for _, peer := range peersOf[p.Task] {
			if peer.module == "fann" && threads > 1 { // it has no threads
				continue
			}
			measure := func(hopeless float64) (timing, error) {
				w, err := pl.worker(peer.module, threads)
				if err != nil {
					return timing{}, err
				}
				return pl.measure(w, p, precision, hopeless)
			}
			f = append(f, &contender{result: result{Name: peer.name, Threads: threads}, measure: measure})
		}
	}
	return f
}

func (pl *pool) worker(module string, threads int) (*worker, error) {
	key := fmt.Sprint(module, threads)
	if w, ok := pl.workers[key]; ok {
		return w, nil
	}
	cmd := exec.Command("peers/python", "peers/worker.py", module, strconv.Itoa(threads))
	if pl.avx2 {
		cmd.Args = append(cmd.Args, "avx2")
	}
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("%w: run this command from bench/", err)
	}
	pl.workers[key] = &worker{cmd, stdin, json.NewDecoder(stdout)}
	return pl.workers[key], nil
}

func (pl *pool) measure(w *worker, p *problem, precision int, hopeless float64) (t timing, err error) {
	problemFile, outputsFile := filepath.Join(pl.dir, "problem"), filepath.Join(pl.dir, "outputs")
	if pl.written != p {
		numbers := slices.Concat(p.x.RawMatrix().Data, p.y.RawMatrix().Data, p.params)
		if err := writeFloats(problemFile, numbers); err != nil {
			return t, err
		}
		pl.written = p
	}
	err = json.NewEncoder(w.requests).Encode(map[string]any{
		"case": p.workload, "precision": precision, "seconds": pl.seconds, "hopeless": hopeless,
		"problem": problemFile, "outputs": outputsFile,
	})
	err = errors.Join(err, w.answers.Decode(&t))
	if err != nil {
		return t, fmt.Errorf("the worker died: %w", err)
	}
	// The hopeless may have trained too briefly for the check, and count for nothing.
	if t.Seconds == 0 || hopeless > 0 && t.Seconds > hopeless {
		return t, nil
	}
	outputs := make([]float64, p.Rows*p.outputs())
	if err := readFloats(outputsFile, outputs); err != nil {
		return t, err
	}
	return t, p.check(outputs, precision)
}

func writeFloats(path string, values []float64) error {
	data, err := binary.Append(nil, binary.LittleEndian, values)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

func readFloats(path string, values []float64) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	_, err = binary.Decode(data, binary.LittleEndian, values)
	return err
}
