module github.com/backprop/backprop/internal/kernel/_gen

go 1.26
