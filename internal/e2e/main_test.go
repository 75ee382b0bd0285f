package e2e

import (
	"bytes"
	"log"
	"os"
	"os/exec"
	"testing"

	. "github.com/backprop/backprop"
	. "github.com/backprop/backprop/internal/testutil"
)

// TestMain moves to the module's root, where testdata and the manual are.
func TestMain(m *testing.M) {
	if _, err := os.Stat("go.mod"); err != nil { // a fuzzing worker starts there
		if err := os.Chdir("../.."); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

func outputOf(t *testing.T, cmd *exec.Cmd) []byte {
	t.Helper()
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, &complaints)
	}
	return output
}

func contentsOf(t testing.TB, path string) []byte {
	t.Helper()
	contents, err := os.ReadFile(path)
	NoError(t, err)
	return contents
}

func newNet(t testing.TB, inputs int, layers ...Layer) *Network {
	t.Helper()
	net, err := New(inputs, layers...)
	NoError(t, err)
	return net
}

// tanhNet has two inputs, one hidden layer and one output.
func tanhNet(t testing.TB, hidden int) *Network {
	t.Helper()
	return newNet(t, 2, Dense{Units: hidden, Activation: Tanh{}}, Dense{Units: 1})
}

// briefFit trains one small network for one epoch.
func briefFit() FitOptions {
	layers := []Layer{Dense{Units: 2, Activation: Tanh{}}}
	return FitOptions{Layers: layers, Training: &Training{Epochs: 1}, Networks: 1}
}
