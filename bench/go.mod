module github.com/backprop/backprop/bench

go 1.26.0

require (
	github.com/backprop/backprop v0.0.0
	gonum.org/v1/gonum v0.17.0
)

require (
	github.com/rivo/uniseg v0.4.7 // indirect
	golang.org/x/sys v0.51.0 // indirect
	golang.org/x/text v0.45.0 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)

replace github.com/backprop/backprop => ../
