// Backprop fits neural networks to tables, and predicts with them, without any code:
//
//	backprop fit houses.xlsx --regress price --save houses.bp --report houses.html
//	backprop predict houses.bp new.xlsx > answers.csv
//
// It also has the commands forecast, score, describe and export. Each explains itself with --help.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"syscall"
	_ "time/tzdata" // Parquet names time zones, which Windows has no files for

	"github.com/alecthomas/kong"
)

// The exit codes.
const (
	exitOK          = 0
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	s := &session{ctx: ctx, stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	done := make(chan int)
	go func() { done <- s.run(os.Args[1:]) }()
	code := exitInterrupted
	select {
	case code = <-done:
	case <-ctx.Done():
		stop()           // a second signal ends the program at once
		s.writing.Lock() // waits until a file that was begun is removed
	}
	if code == exitInterrupted {
		s.note("\nbackprop: interrupted")
	}
	os.Exit(code)
}

type commandLine struct {
	Fit      fitCommand      `cmd:"" help:"Fit a model to a table."`
	Predict  predictCommand  `cmd:"" help:"Add a model's answers to a table."`
	Forecast forecastCommand `cmd:"" help:"Predict the next steps of a time series."`
	Score    scoreCommand    `cmd:"" help:"Compare a model's answers with those in a table."`
	Describe describeCommand `cmd:"" help:"Sum up a table or a model."`
	Export   exportCommand   `cmd:"" help:"Write a model as ONNX or as source code."`

	Version kong.VersionFlag `help:"Show the version."`
}

const overview = `Fits neural networks to tables, and predicts with them.

Tables may be CSV, TSV, Excel (.xlsx), Parquet, JSON Lines, ARFF or MATLAB (.mat) files.

Examples:

  backprop fit houses.xlsx --regress price --save houses.bp
  backprop predict houses.bp new.xlsx > answers.csv

Exit codes: 0 done, 1 failed, 2 wrong command line, 130 interrupted.`

// A session is one run of the program. Results go to stdout, and all else to stderr.
type session struct {
	ctx            context.Context
	stdin          io.Reader
	stdout, stderr io.Writer
	writing        sync.Mutex // held while a temporary file exists
}

// run carries out a command line, and returns the exit code.
func (s *session) run(args []string) int {
	answered := false // by --help or --version
	parser := kong.Must(&commandLine{},
		kong.Name("backprop"), kong.Description(overview), kong.Vars{"version": version()},
		kong.Writers(s.stdout, s.stderr), kong.Exit(func(int) { answered = true }),
		kong.WithHyphenPrefixedParameters(true), kong.ConfigureHelp(kong.HelpOptions{WrapUpperBound: 100}))
	if len(args) == 0 {
		parser.Stdout = s.stderr
		_, _ = parser.Parse([]string{"--help"}) // which only prints
		return exitUsage
	}
	command, err := parser.Parse(args)
	if answered {
		return exitOK
	}
	if err != nil {
		s.note("backprop: %v; see --help", err)
		return exitUsage
	}
	switch err = command.Run(s); {
	case err == nil:
		return exitOK
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	}
	s.note("backprop: %s", explain(err))
	if _, ok := errors.AsType[usageError](err); ok {
		return exitUsage
	}
	return exitFailure
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return "backprop " + info.Main.Version
	}
	return "backprop"
}

// note writes a line that is no result.
func (s *session) note(format string, args ...any) {
	fmt.Fprintln(s.stderr, printable(fmt.Sprintf(format, args...)))
}

// print writes a result, as JSON or as its text.
func (s *session) print(result fmt.Stringer, asJSON bool) error {
	if !asJSON {
		_, err := fmt.Fprintln(s.stdout, printable(result.String()))
		return err
	}
	out := json.NewEncoder(s.stdout)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	return out.Encode(result)
}
