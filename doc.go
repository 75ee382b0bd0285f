// Package backprop trains back-propagation neural networks on tables and measurements.
package backprop
